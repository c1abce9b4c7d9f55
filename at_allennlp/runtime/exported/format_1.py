"""Exports of format 1 divided among several graphs what one graph now does."""

import numpy

from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Inputs, Session
from at_allennlp.words.packing import Packing


class WordGraphs:
    """As `words.onnx`. The vectors may have their own graph, and a bottleneck may follow."""

    def __init__(self, members: Members) -> None:
        self._graphs = [Session(members["words.onnx"])]
        has_vectors = "word_table/settings.json" in members or "pieces/settings.json" in members
        if has_vectors and "vectors" not in self._graphs[0].input_names:
            self._graphs.insert(0, Session(members["vectors.onnx"]))
        narrowing = members.get("narrowing.onnx")
        self._narrowing = Session(narrowing) if narrowing else None

    def __call__(self, inputs: Inputs) -> numpy.ndarray:
        rows = numpy.hstack([graph(inputs) for graph in self._graphs])
        return self._narrowing({"rows": rows}) if self._narrowing else rows


class SentenceGraphs:
    """As `sentences.onnx`. Each direction of each layer may have its own graph."""

    def __init__(self, members: Members) -> None:
        layers = members.get("sentences.json", [["sentences.onnx"]])
        self._layers = [[Session(members[name]) for name in names] for names in layers]

    def __call__(self, inputs: Inputs) -> numpy.ndarray:
        sentences = Packing(inputs["lengths"])
        # For the gap before each word, and for the end: whether the state crosses it.
        links = numpy.ones(sentences.size + 1, numpy.float32)
        links[sentences.bounds] = 0
        directions: list[numpy.ndarray] = []
        for graphs in self._layers:
            below = dict(zip(("forward", "backward"), directions))
            directions = [graph({**inputs, **below, "links": links}) for graph in graphs]
        states = numpy.concatenate(directions, axis=-1)
        if states.ndim == 2:
            return states
        steps = numpy.arange(sentences.size) - sentences.starts[sentences.owners]
        return states[steps, sentences.owners]  # of (steps, sentences, size)
