"""Tagging sentences from Python with a trained model."""

import json
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, Optional, Union

import torch
from allennlp.common.checks import ConfigurationError, check_for_gpu
from allennlp.common.util import import_module_and_submodules
from allennlp.data import Batch, DatasetReader
from allennlp.models import Model
from allennlp.models.archival import load_archive
from allennlp.nn.util import move_to_device

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.labels import EXTENSION, LabelSet, Tags
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.formats.errors import InputError
from at_allennlp.formats.schemes import extract_spans
from at_allennlp.formats.sentence import check_limits
from at_allennlp.models.posterior import Posterior
from at_allennlp.models.sequence_tagger import SequenceTagger, best_threading
from at_allennlp.modules.crf import Chain, viterbi

# Flat batches gain from size, as a repeated word is embedded once. Padded ones do not.
_FLAT_BATCH_WORDS, _PADDED_BATCH_WORDS = 12_000, 1_000
_CHARACTERS_PER_WORD = 20  # long tokens count as several words


@dataclass(frozen=True)
class TaggedSpan:
    label: str
    start: int
    end: int  # exclusive
    probability: Optional[float]


@dataclass(frozen=True)
class TagSequence:
    tags: list[str]
    probability: float


@dataclass(frozen=True)
class TaggedSentence:
    """`spans` is None unless the model finds spans; the other two, unless they were asked for."""

    tokens: list[str]
    tags: list[str]
    confidences: Optional[list[float]] = None
    spans: Optional[list[TaggedSpan]] = None
    n_best: Optional[list[TagSequence]] = None

    def to_json(self) -> dict[str, Any]:
        record = {key: value for key, value in vars(self).items() if value is not None}
        for key in record.keys() & {"spans", "n_best"}:
            record[key] = [asdict(item) for item in record[key]]
        return record


class Tagger:
    """A trained model, ready to tag. Get one from `Tagger.load`."""

    def __init__(self, model: Model, reader: DatasetReader) -> None:
        has_decoder = isinstance(model, SequenceTagger) or hasattr(model, "crf")
        if not has_decoder or not isinstance(reader, TaggedTextReader):
            raise InputError(
                f"This model ({type(model).__name__}, reading with {type(reader).__name__}) is not "
                "one of at_allennlp's taggers. Use `allennlp predict` with its own predictor."
            )
        self._model, self._reader, self._labels = model.eval(), reader, LabelSet(model.vocab)
        self.scheme: Optional[str] = self._labels.scheme
        self.language: str = reader.language
        self.labels: list[str] = self._labels.names
        if self.scheme is not None:
            prefixes = {"BIOES": "BIES", "BIOUL": "BILU"}.get(self.scheme, "BI")
            kinds = dict.fromkeys(name[1:] for name in self.labels if name != "O")
            self.labels = ["O", *(prefix + kind for kind in kinds for prefix in prefixes)]
        settings = "word_column", "tag_column", "encoding"
        self.reader_settings: dict[str, Any] = {name: getattr(reader, name) for name in settings}
        if ".conllu" in model.vocab.get_token_to_index_vocabulary(EXTENSION):
            self.reader_settings["tag_column"] = reader.tag_column or "upos"

    @classmethod
    def load(cls, path: Union[str, Path], cuda_device: int = -1) -> "Tagger":
        """`path` is a model.tar.gz, or the folder of the run that wrote it."""
        remedy = "Give a model.tar.gz that `allennlp train` wrote, or its run folder."
        path = Path(path)
        if path.is_dir() and not (path / "best.th").exists() and (path / "model.tar.gz").exists():
            path = path / "model.tar.gz"
        if not path.exists():
            raise InputError(f"{path} does not exist. {remedy}")
        check_for_gpu(cuda_device)
        try:
            try:
                archive = load_archive(path, cuda_device)
            except ConfigurationError:
                # Slow to import, so left until a model turns out to need it.
                import_module_and_submodules("allennlp_models.tagging")
                archive = load_archive(path, cuda_device)
        except (tarfile.TarError, EOFError, zlib.error, json.JSONDecodeError, OSError) as error:
            raise InputError(f"{path} is not a whole model ({error}). {remedy}") from error
        return cls(archive.model, archive.validation_dataset_reader)

    def tag(
        self, sentences: Iterable[Sequence[str]], n_best: int = 0, confidences: bool = True
    ) -> list[TaggedSentence]:
        """Tag sentences, each a list of words, in order. `n_best` adds that many best sequences."""
        if n_best < 0:
            raise InputError(f"n_best is {n_best}; it must be 0 or more.")
        texts = [_checked(words, number) for number, words in enumerate(sentences, 1)]
        tagged: dict[int, TaggedSentence] = {}
        with torch.no_grad(), best_threading(self._model):
            for places in self._batches(texts):
                results = self._tag_batch([texts[place] for place in places], n_best, confidences)
                tagged.update(zip(places, results, strict=True))
        return [
            tagged[place] if words else self._empty_result(n_best, confidences)
            for place, words in enumerate(texts)
        ]

    def _empty_result(self, n_best: int, confidences: bool) -> TaggedSentence:
        best = [TagSequence([], 1.0)] if n_best else None
        return TaggedSentence(
            [], [], [] if confidences else None, [] if self.scheme else None, best
        )

    def _batches(self, texts: Sequence[Sequence[str]]) -> Iterator[list[int]]:
        """The places of the sentences that are not empty, in batches of bounded size."""
        places = [place for place, words in enumerate(texts) if words]
        padded = bool(self._reader.token_indexers)
        if padded:
            places.sort(key=lambda place: len(texts[place]))
        batch: list[int] = []
        load = 0
        for place in places:
            size = max(len(texts[place]), sum(map(len, texts[place])) // _CHARACTERS_PER_WORD)
            if batch and load + size > (_PADDED_BATCH_WORDS if padded else _FLAT_BATCH_WORDS):
                yield batch
                batch, load = [], 0
            batch.append(place)
            load += size
        if batch:
            yield batch

    def _inputs(
        self, texts: Sequence[Sequence[str]], gold: Optional[Sequence[Tags]] = None
    ) -> dict[str, Any]:
        if gold is None and not self._reader.token_indexers:
            return {"sentences": SentenceBatch(texts)}
        instances = list(map(self._reader.text_to_instance, texts, gold or repeat(None)))
        for instance in instances:
            self._reader.apply_token_indexers(instance)
        batch = Batch(instances)
        batch.index_instances(self._model.vocab)
        return move_to_device(batch.as_tensor_dict(), self._model._get_prediction_device())

    def _tag_batch(
        self, texts: list[list[str]], n_best: int, confidences: bool
    ) -> Iterator[TaggedSentence]:
        model, inputs = self._model, self._inputs(texts)
        layout = inputs["sentences"].layout
        if isinstance(model, SequenceTagger):
            scores = model.label_scores(inputs["sentences"], inputs.get("tokens"))
            chain = model.decoder.decoding_chain()
        else:  # allennlp-models' crf_tagger
            scores = layout.unpad(model(**inputs)["logits"])
            chain = Chain.of(model.crf).constrained(model.crf._constraint_mask)
        flat_path, _ = viterbi(scores, layout, chain)
        if confidences or n_best:
            posterior = Posterior(scores, layout, chain, self._labels)
        shares = layout.split(posterior.confidences(flat_path)) if confidences else None

        for index, path in enumerate(layout.split(flat_path)):
            tags, spans, best = self._labels.to_tags(path), None, None
            if self.scheme is not None:
                spans = [
                    TaggedSpan(*s, posterior.span_probability(index, s, path) if shares else None)
                    for s in extract_spans(tags)
                ]
            if n_best:
                paths = posterior.best_paths(index, n_best)
                best = [TagSequence(self._labels.to_tags(other), p) for other, p in paths]
            yield TaggedSentence(texts[index], tags, shares[index] if shares else None, spans, best)


def _checked(words: Sequence[str], number: int) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"Sentence {number} is one string. Give a list of its words.")
    words = list(words)
    if not all(isinstance(word, str) and word for word in words):
        raise InputError(f"Sentence {number} has a word that is empty or no string. Remove it.")
    check_limits(words, f"Sentence {number}")
    return words
