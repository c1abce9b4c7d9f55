"""From the training sentences to a new model, with its vocabulary and its record."""

import copy
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Optional

import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, Instance, Vocabulary
from allennlp.models import Model
from allennlp.nn.parallel import DdpAccelerator

from at_allennlp.data.corpus_size import size_of
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.data.vocabulary import LABELS, add_plain_words, record_of
from at_allennlp.decoding.labels import labels_needed
from at_allennlp.decoding.record import EXTENSION, FORMAT_FILE, SCHEME, SIZE, ModelRecord
from at_allennlp.errors import InputError
from at_allennlp.files import without_paths
from at_allennlp.formats.source import extension_of
from at_allennlp.models.archives import unpacked
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.inputs import old_transformers
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.training.distillation import count_taught_words
from at_allennlp.training.inputs import RunInputs
from at_allennlp.training.progress import calmly
from at_allennlp.training.splits import Splits
from at_allennlp.words.spelling import count_marks

logger = logging.getLogger(__name__)

INITIAL_WORD_TABLE = "initial_word_table.th"


def build_model(
    model: Lazy[Model],
    vocabulary: Lazy[Vocabulary],
    inputs: RunInputs,
    folder: Path,
    local_rank: int,
    ddp_accelerator: Optional[DdpAccelerator],
) -> tuple[Model, str]:
    """The model and its recipe's size. Each machine's first worker writes its files to `folder`."""
    train, earlier = inputs.splits["train"], inputs.earlier
    if is_distributed():
        # The launcher has swapped in a vocabulary that saw no corpus, or saw dev and test too.
        settings = Params.from_file(folder / "config.json").get("vocabulary", Params({}))
        vocabulary = Lazy(Vocabulary, settings)
    vocab = _build_vocabulary(vocabulary, inputs, folder)
    if not _is_ours(model):
        _prepare_for_other_model(vocab, inputs)
    record = _describe_corpus(inputs, _earlier_size(vocabulary, vocab))
    if earlier is not None:
        earlier.pass_settings_to(record)
        vocab = earlier.extended(vocab)
    for namespace in (SCHEME, EXTENSION, SIZE):  # where format 1 kept the record
        vocab._token_to_index.pop(namespace, None)
        vocab._index_to_token.pop(namespace, None)
    logger.info("%d training words; using the %s settings.", train.count_words(), record.size)

    construct = partial(
        model.construct,
        vocab=vocab,
        serialization_dir=str(folder),
        ddp_accelerator=ddp_accelerator,
        record=record,
        examples=train.sentences,
    )
    network = earlier.build(construct, folder) if earlier else construct()
    record.revisions = without_paths(_revisions(network))
    inputs.scoring_reader.record = record  # as a loaded model's reader has
    if local_rank == 0:
        record.write(folder)
        vocab.save_to_files(str(folder / "vocabulary"))
        if isinstance(network, SequenceTagger) and network.word_embedding is not None:
            torch.save(network.word_embedding.weight.detach(), folder / INITIAL_WORD_TABLE)
    return network, record.size


def build_loaders(
    splits: Splits,
    inputs: RunInputs,
    model: Model,
    training: Lazy[DataLoader],
    scoring: Lazy[DataLoader],
) -> dict[str, DataLoader]:
    ways = {
        "train": (training, inputs.reader),
        "validation": (scoring, inputs.scoring_reader),
        "test": (scoring, _undivided(inputs.scoring_reader)),  # Only the primary worker tests.
    }
    loaders = {}
    for name, text in splits.items():
        recipe, reader = ways[name]
        with calmly():
            loaders[name] = recipe.construct(reader=reader, data_path=text)
        loaders[name].index_with(model.vocab)
    return loaders


def _undivided(reader: TaggedTextReader) -> TaggedTextReader:
    """A copy that gives a distributed worker every sentence, and not only its share."""
    whole = copy.copy(reader)
    whole._set_distributed_info(None)
    return whole


def _is_ours(model: Lazy[Model]) -> bool:
    kind, _ = Model.resolve_class_name(model._params.get("type", ""))
    return issubclass(kind, SequenceTagger)


class _SortedCounts:
    """Stands for all of a corpus's instances, and gives their entries in alphabetical order.

    AllenNLP would list equally frequent words as they came, and so spell out rare sentences.
    """

    def __init__(self, instances: Iterable[Instance]) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        for instance in instances:
            instance.count_vocab_items(self.counts)

    def count_vocab_items(self, counter: dict[str, dict[str, int]]) -> None:
        for namespace, counts in self.counts.items():
            counter[namespace].update(sorted(counts.items()))


def _build_vocabulary(recipe: Lazy[Vocabulary], inputs: RunInputs, folder: Path) -> Vocabulary:
    corpus = _SortedCounts(_undivided(inputs.reader).read(inputs.splits["train"]))
    with calmly():
        vocab = recipe.construct(instances=[corpus])
    if any(folder.glob("model_state_*.th")):  # Resumed weights need the ids that they had.
        vocab = vocab.from_files(folder / "vocabulary", vocab._padding_token, vocab._oov_token)
    vocab._retained_counter = corpus.counts  # Standardising needs the frequencies.
    if not recipe._params:  # Settings of the user's own fix its entries.
        if taught_words := count_taught_words(inputs):
            add_plain_words(vocab, dict(sorted(taught_words.items())))
    return vocab


def _describe_corpus(inputs: RunInputs, size: Optional[str]) -> ModelRecord:
    train, asked_for = inputs.splits["train"], inputs.reader.column_names
    marks = count_marks(word for sentence in train.sentences for word in sentence.words)
    return ModelRecord(
        columns=train.columns,
        left_out=[name for name in asked_for if train.named and name not in train.named],
        size=size or size_of(train.count_words()),
        file_kind=extension_of(inputs.files.train[0]).removeprefix("."),
        marks=dict(sorted(marks.items())),
    )


def _earlier_size(recipe: Lazy[Vocabulary], vocab: Vocabulary) -> Optional[str]:
    """A vocabulary from an earlier run keeps that run's size, so that its weights still fit."""
    if SIZE in vocab._token_to_index:
        return record_of(vocab).size
    source = Path(recipe._params.get("directory", ""))
    if not source.name or not source.exists():
        return None
    with unpacked(source.parent if source.is_dir() else source) as run:
        earlier = ModelRecord.read(run) if (run / FORMAT_FILE).exists() else None
    return earlier.size if earlier else None


def _prepare_for_other_model(vocab: Vocabulary, inputs: RunInputs) -> None:
    """AllenNLP's taggers need an id for every gold tag. One unseen in training is never learnt."""
    for key in ("start_from", "word_list_path"):
        if getattr(inputs, key):
            raise ConfigurationError(f"{key} needs the model sequence_tagger.")
    if inputs.splits["train"].named:
        raise ConfigurationError(
            "Only the model sequence_tagger takes dataset_reader.columns. Use tag_column instead."
        )
    for name, text in inputs.splits.items():
        for sentence in text.sentences:
            if None in sentence.tags:
                raise InputError(
                    f"The {name} sentence at line {sentence.line} has an unknown tag (`_`), and "
                    "only the model sequence_tagger takes those. Tag the word, or use that model."
                )
            vocab.add_tokens_to_namespace(labels_needed(sentence.tags, text.scheme), LABELS)


def _revisions(model: Model) -> dict[str, Optional[str]]:
    """The commit of each Hugging Face model that went into this one, where that is known."""
    found = {}
    for module in model.modules():
        config = getattr(module, "config", None)
        if isinstance(module, (SubwordVectors, ContextualStates)):
            found[module.model_name] = module.revision
        elif name := getattr(config, "name_or_path", None):
            found.setdefault(name, old_transformers.commit_of(config))
    return found
