"""A trained AllenNLP model and its reader, as what a `Tagger` tags with."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, Optional

import torch
from allennlp.data import DatasetReader
from allennlp.models import Model
from more_itertools import constrained_batches

from at_allennlp.data.fields import SentenceBatch, as_inputs
from at_allennlp.data.readers import TaggedTextReader
from at_allennlp.data.tensors import on_host, unpad
from at_allennlp.data.vocabulary import label_set, labelled_words, record_of
from at_allennlp.decoding.decoder import best_tags
from at_allennlp.decoding.labels import Tags
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.errors import InputError
from at_allennlp.formats.options import TextSplitter
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.crf import Chain
from at_allennlp.runtime.context import Texts
from at_allennlp.runtime.splitter import Splitter
from at_allennlp.sentence import TAGS
from at_allennlp.words.spelling import normalize

# Flat batches gain from size, as a repeated word is embedded once. Padded ones do not.
_FLAT_BATCH_WORDS, _PADDED_BATCH_WORDS = 5_000, 1_000
_CHARACTERS_PER_WORD = 20  # long tokens count as several words


@cache
def keep_forks_on_one_thread() -> None:
    """A forked child would wait for ever on the OpenMP threads that its parent started."""
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def is_tagger(model: Model, reader: DatasetReader) -> bool:
    """Whether the model is ours, or allennlp-models' crf_tagger over one of our readers."""
    has_decoder = isinstance(model, SequenceTagger) or hasattr(model, "crf")
    return has_decoder and isinstance(reader, TaggedTextReader)


class _CrfTaggerAsOurs:
    """Gives allennlp-models' crf_tagger what a `TorchNetwork` asks of a `SequenceTagger`."""

    splitter = context = None

    def __init__(self, model: Model, record: Optional[ModelRecord]) -> None:
        self._model, self.record = model, record or record_of(model.vocab)
        self._labels = label_set(model.vocab, self.record.columns[0].scheme)

    def predict(
        self, sentences: SentenceBatch, tokens: Any, confidences: bool, n_best: int
    ) -> dict[str, list[TaggedColumn]]:
        crf, packing = self._model.crf, sentences.packing
        scores = on_host(unpad(self._model(tokens)["logits"], packing))
        chain = Chain.of(crf).constrained(crf._constraint_mask).arrays()
        least = sentences.min_probability
        return {TAGS: best_tags(scores, packing, chain, self._labels, confidences, n_best, least)}

    def label_names(self) -> list[str]:
        return self._labels.spellings()


class TorchNetwork:
    """Batches sentences, runs the model, and has its heads decode."""

    min_probability: Optional[float] = None

    def __init__(self, model: Model, reader: TaggedTextReader) -> None:
        if not is_tagger(model, reader):
            raise InputError(
                f"This model ({type(model).__name__}, reading with {type(reader).__name__}) is not "
                "one of at_allennlp's taggers. Use `allennlp predict` with its own predictor."
            )
        keep_forks_on_one_thread()
        self.model, self.reader = model.eval(), reader
        self.has_own_reader = type(reader).__module__ != TaggedTextReader.__module__
        is_ours = isinstance(model, SequenceTagger)
        self._tagger = tagger = model if is_ours else _CrfTaggerAsOurs(model, reader.record)
        self.record: ModelRecord = tagger.record
        self.labels = tagger.label_names()
        self.splitter: Optional[TextSplitter] = None
        if tagger.splitter:
            self.splitter = Splitter(tagger.splitter)
        self.reads_neighbours = tagger.context is not None and tagger.context.reads_neighbours
        self.is_exported = False
        self.read_options, self.read_file = reader.options, reader._read_file
        self.language: str = reader.options.language

    def predict(
        self, texts: Texts, confidences: bool, n_best: int
    ) -> list[dict[str, TaggedColumn]]:
        """Each sentence's columns. No sentence is empty."""
        found: dict[int, dict[str, TaggedColumn]] = {}
        with torch.no_grad():
            for places in self._batches(texts):
                inputs = self.inputs([texts[place] for place in places])
                columns = self.predict_batch(inputs, confidences, n_best)
                for place, results in zip(places, zip(*columns.values()), strict=True):
                    found[place] = dict(zip(columns, results))
        return [found[place] for place in range(len(texts))]

    def predict_each(
        self, batches: Iterable[Texts], confidences: bool, n_best: int
    ) -> Iterator[list[dict[str, TaggedColumn]]]:
        return (self.predict(texts, confidences, n_best) for texts in batches)

    def predict_batch(
        self, inputs: dict[str, Any], confidences: bool = False, n_best: int = 0
    ) -> dict[str, list[TaggedColumn]]:
        sentences = copy(inputs["sentences"])
        sentences.min_probability = self.min_probability
        return self._tagger.predict(sentences, inputs.get("tokens"), confidences, n_best)

    def inputs(
        self, texts: Texts, gold: Optional[Mapping[str, Sequence[Tags]]] = None
    ) -> dict[str, Any]:
        """The arguments of the model's forward pass. `gold` has columns by their names."""
        if gold is None and not self.reader.token_indexers:
            return {"sentences": SentenceBatch(texts)}
        columns = gold or {}
        own = ({name: columns[name][place] for name in columns} for place in range(len(texts)))
        scheme = self.record.columns[0].scheme
        return as_inputs(self.model, zip(texts, own), scheme, self.reader.token_indexers)

    def labels_of(self, column: str) -> list[str]:
        is_first = column == self.record.columns[0].name  # crf_tagger has that one, and no heads.
        return self.labels if is_first else self.model.heads[column].label_names()

    def has_seen(self, word: str) -> bool:
        return normalize(word) in labelled_words(self.model.vocab)

    def _batches(self, texts: Texts) -> Iterator[Sequence[int]]:
        """The places of the sentences, in batches of like lengths and bounded size."""

        def size(place: int) -> int:
            return max(len(texts[place]), sum(map(len, texts[place])) // _CHARACTERS_PER_WORD)

        places = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        limit = _PADDED_BATCH_WORDS if self.reader.token_indexers else _FLAT_BATCH_WORDS
        return constrained_batches(places, limit, get_len=size, strict=False)
