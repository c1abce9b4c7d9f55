"""An exported model's heads: each turns the encoder's states into scores, for the one decoder."""

from typing import NamedTuple

import numpy

from at_allennlp.decoding.chains import ChainScores
from at_allennlp.decoding.decoder import best_labels, best_tags
from at_allennlp.decoding.label_counts import LabelCounts
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.lemmas.facts import FACTS
from at_allennlp.decoding.lemmas.lexicon import LemmaChoices, LemmaLexicon
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.decoding.trees import RelationWeights, TreeDecoder
from at_allennlp.decoding.word_list import WordList
from at_allennlp.formats.tagged_text import Column
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.words.packing import Packing


class Encoded(NamedTuple):
    """Sentences end to end: the words as the model sees them, and the LSTM's state for each."""

    packing: Packing
    words: list[str]
    states: numpy.ndarray
    min_probability: float | None  # of the spans that are to be predicted


class ExportedLabels:
    """The heads `crf`, `softmax` and `features`. Only the first has a chain."""

    def __init__(self, column: Column, members: Members) -> None:
        folder = f"heads/{column.name}"
        settings = members[f"{folder}/settings.json"]
        self._graph = Session(members[f"{folder}/scores.onnx"])
        self.labels = LabelSet(settings["labels"], column.scheme)
        self.label_names = self.labels.spellings()
        self.chain = self._seen = self._listed = None
        if settings["type"] == "crf":
            parts = (members[f"{folder}/{part}.npy"] for part in ChainScores._fields)
            self.chain = ChainScores(*parts)
        if "seen" in settings:
            self._seen = LabelCounts(settings["seen"], len(self.labels.names))
            self._seen_weights = members[f"{folder}/seen_weights.npy"]
        if listed := members.get(f"{folder}/word_list.json"):
            self._listed = WordList(listed, self.labels, members["vocabulary.json"])

    def predict(self, batch: Encoded, confidences: bool, n_best: int) -> list[TaggedColumn]:
        scores = self.scores(batch)
        if self.chain is None:
            return best_labels(scores, batch.packing, self.labels, confidences)
        return best_tags(
            scores,
            batch.packing,
            self.chain,
            self.labels,
            confidences,
            n_best,
            batch.min_probability,
        )

    def scores(self, batch: Encoded) -> numpy.ndarray:
        scores = self._graph({"states": batch.states})
        if self._seen is not None:
            places, levels, values = self._seen.hints(batch.words)
            scores.flat[places] += (self._seen_weights[levels] * values).sum(1)
        if self._listed is not None:
            scores += self._listed.bonus(batch.words, batch.packing)
        return scores


class ExportedLemmas:
    """The head `lemmas`. Its graph weighs every fact that a candidate can have."""

    def __init__(self, column: Column, members: Members) -> None:
        folder = f"heads/{column.name}"
        self._graph = Session(members[f"{folder}/scores.onnx"])
        self._lexicon = LemmaLexicon(members[f"{folder}/settings.json"]["lexicon"])
        self.label_names: list[str] = []

    def predict(self, batch: Encoded, confidences: bool, n_best: int) -> list[TaggedColumn]:
        choices = LemmaChoices(self._lexicon, batch.words)
        weights = self._graph({"states": batch.states[choices.open_words]})
        scores = numpy.full((len(choices.open_words), choices.width), -numpy.inf, numpy.float32)
        is_option = numpy.arange(choices.width) < choices.options.lengths[:, None]
        scores[is_option] = weights.take(choices.places).reshape(-1, FACTS).sum(1)
        return choices.best(scores, batch.packing, confidences)


class ExportedTrees:
    """The head `trees`. Its graph gives each word's vectors."""

    def __init__(self, column: Column, members: Members) -> None:
        folder = f"heads/{column.name}"
        self._graph = Session(members[f"{folder}/scores.onnx"])
        self._decoder = TreeDecoder(members[f"{folder}/settings.json"]["labels"])
        parts = (members[f"{folder}/{part}.npy"] for part in RelationWeights._fields)
        self._weights = RelationWeights(*parts)
        self.label_names: list[str] = []

    def predict(self, batch: Encoded, confidences: bool, n_best: int) -> list[TaggedColumn]:
        vectors = self._graph({"states": batch.states})
        return self._decoder(vectors, self._weights, batch.packing, confidences)


def open_head(column: Column, members: Members) -> ExportedLabels | ExportedLemmas | ExportedTrees:
    kind = members[f"heads/{column.name}/settings.json"]["type"]
    if kind == "trees":
        return ExportedTrees(column, members)
    return (ExportedLemmas if kind == "lemmas" else ExportedLabels)(column, members)
