"""`start_from`: a new model that begins as an earlier one ended, with room for what is new."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import torch
from allennlp.common.params import remove_keys_from_params
from allennlp.data import Vocabulary

from at_allennlp.data.vocabulary import join_labelled_words, label_namespace
from at_allennlp.decoding.agreement import AGREEING
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.errors import InputError
from at_allennlp.files import replacing, write_once
from at_allennlp.formats.labels.features import features_in
from at_allennlp.formats.tagged_text import Column, TaggedText
from at_allennlp.models.archives import shareable_settings, unpacked
from at_allennlp.models.loading import archive_or_folder, load_model
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.heads import Head
from at_allennlp.modules.heads.categorical import FeaturesHead
from at_allennlp.modules.heads.lemmas import LemmaHead
from at_allennlp.modules.run_files import COMBINATIONS, CONTEXT, ENTRIES, VECTORS, WORD_LISTS
from at_allennlp.sentence import FEATURES, Sentence

# What the weights depend on, with the model's own defaults. The rest is for the new config to say.
_SHAPE: dict[str, Any] = {
    "word_embedding": None,
    "subword_vectors": None,
    "character_encoder": None,
    "text_field_embedder": None,
    "context": None,
    "inputs": None,
    "encoder": None,
    "decoder": {},
    "standardize": True,
    "ignore_case": False,
}
_FROZEN_TABLES = ("subwords", "words", CONTEXT, WORD_LISTS)
# The tables that heads count from the corpus: how a name ends, and where an entry has its count.
_COUNTED_TABLES = {"labels": 2, "lexicon": 3}
_LABELS_SHOWN = 20


class EarlierModel:
    """The model that a run starts from. Only its columns that the new corpus has are kept."""

    def __init__(self, path: Path) -> None:
        archive = load_model(path)
        self._path, self._model = path, archive.model
        if not isinstance(self._model, SequenceTagger) or self._model.text_field_embedder:
            raise InputError(
                f"start_from: {path} is not a sequence_tagger, or has a text_field_embedder. "
                "Train on all your data anew."
            )
        remove_keys_from_params(archive.config["model"])  # The archive has those files' content.
        self._settings = archive.config["model"].as_dict(quiet=True) | self._model.record.inherited
        self._shared: dict[str, Column] = {}
        self.splitter = self._model.splitter

    def may_know(self, sentence: Sentence) -> bool:
        """Whether it could have been among the earlier training sentences."""
        return all(map(self._model.has_seen, sentence.words))

    def check_labels(self, texts: Sequence[TaggedText]) -> None:
        """Raise if training on these would make the model forget a label."""
        missing = []
        for name, column in self._columns_shared_with(texts[0].columns).items():
            known = _labels_in(column, self._model.heads[name].label_names())
            given = _labels_in(column, [tag for text in texts for tag in text.values(name)])
            missing += sorted(known - given)
        if missing:
            shown = ", ".join(missing[:_LABELS_SHOWN])
            more = f" and {len(missing) - _LABELS_SHOWN} more" if missing[_LABELS_SHOWN:] else ""
            raise InputError(
                f"start_from: {self._path} would forget the labels that the new data lacks: "
                f"""{shown}{more}. Give the old data too, as in "train_data_path": """
                """["old.tsv", "new.tsv"]. If those labels may go, set "forget_labels": true."""
            )

    def _columns_shared_with(self, columns: Sequence[Column]) -> dict[str, Column]:
        kinds = {(column.name, bool(column.scheme)) for column in columns}
        own = self._model.record.columns
        return {each.name: each for each in own if (each.name, bool(each.scheme)) in kinds}

    def pass_settings_to(self, record: ModelRecord) -> None:
        """Note in the new model's record all that must stay as it was. This comes first."""
        self._shared = self._columns_shared_with(record.columns)
        for column in record.columns:
            if column.name in self._shared:
                column.head = self._shared[column.name].head
        heads = self._settings.get("heads") or {}
        record.size = self._model.record.size
        # An earlier model that kept no counts may know any mark.
        marks = Counter(self._model.record.marks)
        record.marks = dict(marks | Counter(record.marks)) if marks else {}
        record.inherited = {key: self._settings.get(key, usual) for key, usual in _SHAPE.items()}
        record.inherited = shareable_settings(record.inherited)
        record.inherited["heads"] = {name: heads[name] for name in self._shared if name in heads}

    def extended(self, new: Vocabulary) -> Vocabulary:
        """The earlier entries with their ids, and then the new ones; but words by alphabet."""
        vocab = Vocabulary(non_padded_namespaces=new._non_padded_namespaces)
        shared_labels = set(map(label_namespace, self._shared))
        for namespace, entries in self._model.vocab._index_to_token.items():
            if not namespace.endswith("labels") or namespace in shared_labels:
                vocab.add_tokens_to_namespace([entries[i] for i in range(len(entries))], namespace)
        vocab.extend_from_vocab(new)
        join_labelled_words(vocab, self._model.vocab, new)
        # Earlier releases listed rare words in the corpus's order, which must not be handed on.
        for namespace in [name for name in vocab._token_to_index if name.endswith("words")]:
            del vocab._index_to_token[namespace]
            vocab.add_tokens_to_namespace(sorted(vocab._token_to_index.pop(namespace)), namespace)
        vocab._retained_counter = new._retained_counter
        return vocab

    def build(self, construct: Callable[[], SequenceTagger], folder: Path) -> SequenceTagger:
        """`construct` gives the new model untrained, from the tables in `folder`."""
        with unpacked(archive_or_folder(self._path)) as source:
            for name in _FROZEN_TABLES:
                _copy_table(source / VECTORS / name, folder / VECTORS / name)
            model = construct()
            merged = [
                _merge_counts(source, folder, f"{name}_{ending}", place)
                for name in self._shared
                for ending, place in _COUNTED_TABLES.items()
            ]
            merged.append(_merge_counts(source, folder, COMBINATIONS, len(AGREEING)))
        if any(merged):  # The heads' sizes depend on those tables.
            model = construct()
        with torch.no_grad():
            self._copy_weights(model)
        return model

    def _copy_weights(self, model: SequenceTagger) -> None:
        for name, part in model.named_children():
            earlier = getattr(self._model, name)
            if name == "word_embedding":
                _copy_words(self._model, model)
            elif name == "character_lexicon":
                part.include_counts(earlier.counts)
            elif part is not model.heads:
                _copy_corners(earlier, part)
        for name in self._shared:
            _copy_head(self._model.heads[name], model.heads[name])


def _labels_in(column: Column, tags: Sequence[str]) -> set[str]:
    """Kinds of span, single features, or else the tags themselves."""
    if column.scheme:
        return {tag[2:] for tag in tags if tag != "O"}
    return set(features_in(tags) if column.name == FEATURES else tags)


def _copy_table(source: Path, target: Path) -> None:
    """Unless the run has its own."""
    if source.is_dir():
        write_once(target, lambda new: shutil.copytree(source, new, dirs_exist_ok=True))


def _merge_counts(source: Path, folder: Path, name: str, place: int) -> bool:
    """The larger count stands, so that nothing is counted twice if the old data is given again."""
    earlier, own = source / VECTORS / name, folder / VECTORS / name
    if not (earlier.is_dir() and own.is_dir()):
        return False
    merged: dict[tuple[Any, ...], list[Any]] = {}
    for table in (earlier, own):
        for entry in json.loads((table / ENTRIES).read_bytes()):
            first = merged.setdefault(tuple(entry[:place]), entry)
            first[place] = max(first[place], entry[place])
    with replacing(own / ENTRIES) as partial:
        partial.write_text(json.dumps(sorted(merged.values(), key=str)), encoding="ascii")
    return True


def _copy_words(earlier: Any, new: Any) -> None:
    """Each word's vector and count go to its new row."""
    rows = list(earlier.word_lexicon.ids.values())
    new_rows = [new.word_lexicon.ids[word] for word in earlier.word_lexicon.ids]
    new.word_embedding.weight[new_rows] = earlier.word_embedding.weight[rows]
    counts = torch.zeros_like(new.word_lexicon.counts)
    counts[new_rows] = earlier.word_lexicon.counts[rows]
    new.word_lexicon.include_counts(counts)


def _copy_corners(
    earlier: torch.nn.Module, new: torch.nn.Module, but: tuple[str, ...] = ()
) -> None:
    """New characters and labels come last, so old weights fill the start of each axis."""
    for name, weights in earlier.named_parameters():
        # A CRF's constraints are a parameter too, but follow from the labels.
        if not name.startswith(but) and not name.endswith("_constraint_mask"):
            new.get_parameter(name)[tuple(map(slice, weights.shape))] = weights


def _copy_head(earlier: Any, new: Any) -> None:
    for weights in new.parameters():
        if weights.requires_grad:
            weights.zero_()  # A new label must earn its score.
    if not isinstance(new, (FeaturesHead, LemmaHead)):
        return _copy_corners(earlier, new)
    _copy_corners(earlier, new, but=("projection.",))
    rows = {meaning: row for row, meaning in enumerate(_meanings_of_rows(new))}
    targets = [rows[meaning] for meaning in _meanings_of_rows(earlier)]
    new.projection.weight[targets] = earlier.projection.weight
    new.projection.bias[targets] = earlier.projection.bias


def _meanings_of_rows(head: Head) -> Sequence[Hashable]:
    return head.lexicon.facts if isinstance(head, LemmaHead) else features_in(head.label_names())
