"""From the training sentences to a new model, with its vocabulary and its record."""

import copy
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Optional

import torch
from allennlp.common import Lazy, Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.util import is_distributed
from allennlp.data import Vocabulary
from allennlp.models import Model
from allennlp.nn.parallel import DdpAccelerator

from at_allennlp.data.corpora import CorpusFiles
from at_allennlp.data.corpus_size import size_of
from at_allennlp.data.labels import LABELS, record_of
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.data.seen_words import add_plain_words
from at_allennlp.decoding.labels import labels_needed
from at_allennlp.decoding.record import EXTENSION, FORMAT_FILE, SCHEME, SIZE, ModelRecord
from at_allennlp.errors import InputError
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.models.archives import unpacked
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.inputs import old_transformers
from at_allennlp.modules.inputs.context.embedder import ContextualStates
from at_allennlp.modules.inputs.subword_vectors import SubwordVectors
from at_allennlp.training.continuing import EarlierModel
from at_allennlp.training.splits import Splits
from at_allennlp.words.marks import count_marks

logger = logging.getLogger(__name__)

INITIAL_WORD_TABLE = "initial_word_table.th"


def build_model(
    model: Lazy[Model],
    vocabulary: Lazy[Vocabulary],
    reader: TaggedTextReader,
    files: CorpusFiles,
    splits: Splits,
    folder: Path,
    local_rank: int,
    ddp_accelerator: Optional[DdpAccelerator],
    earlier: Optional[EarlierModel] = None,
    taught_words: Optional[Mapping[str, int]] = None,
) -> tuple[Model, ModelRecord]:
    """The first worker on each machine also writes the vocabulary and the record to `folder`.

    `taught_words` are counts from the plain text that a teacher will tag.
    """
    train = splits["train"]
    if is_distributed():
        # The launcher has swapped in a vocabulary that saw no corpus, or saw dev and test too.
        settings = Params.from_file(folder / "config.json").get("vocabulary", Params({}))
        vocabulary = Lazy(Vocabulary, settings)
    vocab = _build_vocabulary(vocabulary, reader, train)
    if taught_words and not vocabulary._params:  # Settings of the user's own fix its entries.
        add_plain_words(vocab, taught_words)
    record = ModelRecord(
        columns=train.columns,
        left_out=[name for name in reader.column_names if train.named and name not in train.named],
        size=_earlier_size(vocabulary, vocab) or size_of(train.count_words()),
        file_kind=files.train[0].suffix.lower().removeprefix("."),
        marks=count_marks(word for sentence in train.sentences for word in sentence.words),
    )
    if earlier is not None:
        if not _is_ours(model):
            raise ConfigurationError("start_from needs the model sequence_tagger.")
        earlier.bequeath(record)
        vocab = earlier.extended(vocab)
    for namespace in (SCHEME, EXTENSION, SIZE):  # where format 1 kept the record
        vocab._token_to_index.pop(namespace, None)
        vocab._index_to_token.pop(namespace, None)
    if record.left_out:
        logger.info("Left out, as the corpus lacks them: %s.", ", ".join(record.left_out))
    logger.info("%d training words; using the %s settings.", train.count_words(), record.size)

    if not _is_ours(model):
        _prepare_for_other_model(vocab, splits)
    construct = partial(
        model.construct,
        vocab=vocab,
        serialization_dir=str(folder),
        ddp_accelerator=ddp_accelerator,
        record=record,
        examples=train.sentences,
    )
    network = earlier.build(construct, folder) if earlier else construct()
    record.revisions = _revisions(network)
    if local_rank == 0:
        record.write(folder)
        vocab.save_to_files(str(folder / "vocabulary"))
        if isinstance(network, SequenceTagger) and network.word_embedding is not None:
            torch.save(network.word_embedding.weight.detach(), folder / INITIAL_WORD_TABLE)
    return network, record


def _is_ours(model: Lazy[Model]) -> bool:
    kind, _ = Model.resolve_class_name(model._params.get("type", ""))
    return issubclass(kind, SequenceTagger)


def _build_vocabulary(
    recipe: Lazy[Vocabulary], reader: TaggedTextReader, train: TaggedText
) -> Vocabulary:
    whole = copy.copy(reader)
    whole._set_distributed_info(None)
    vocab = recipe.construct(instances=whole.read(train))
    if not vocab._retained_counter:  # read from files; standardising still needs the frequencies
        vocab._retained_counter = defaultdict(Counter)
        for instance in whole.read(train):
            instance.count_vocab_items(vocab._retained_counter)
    return vocab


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


def _prepare_for_other_model(vocab: Vocabulary, splits: Splits) -> None:
    """AllenNLP's taggers need an id for every gold tag. One unseen in training is never learnt."""
    if splits["train"].named:
        raise ConfigurationError(
            "Only the model sequence_tagger takes dataset_reader.columns. Use tag_column instead."
        )
    for name, text in splits.items():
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
