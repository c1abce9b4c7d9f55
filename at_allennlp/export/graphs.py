"""The tagger's layers as ONNX graphs."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, Optional

import numpy
import torch

from at_allennlp.export.bottleneck import Bottleneck
from at_allennlp.export.builder import FLOAT, INTEGER, Graph, Shapes
from at_allennlp.export.recurrence import Grid, Recurrence
from at_allennlp.export.rounding import Coding, TwoPartProduct
from at_allennlp.modules.compiled import on_host
from at_allennlp.runtime.exported.sentences import BELOW, LAYERS, ONE_GRAPH
from at_allennlp.runtime.exported.words import NARROWING_GRAPH, VECTORS_GRAPH, WORDS_GRAPH

_BY_CELL = "steps", "lanes", "states"

_Encode = Callable[[Graph, str], str]


def word_members(
    has_vectors: bool,
    characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]],
    encoder: Optional[Recurrence],
) -> dict[str, bytes]:
    """From words' vectors and characters to their rows. `characters` is a table and an LSTM."""
    coding, entrance = (encoder.inputs, encoder.entrance) if encoder else (Coding(), None)
    finish = Coding.as_table if entrance is None else Coding.encoded
    members = {} if entrance is None else {NARROWING_GRAPH: _narrowing_graph(coding, entrance)}
    if characters is None:
        return members | {WORDS_GRAPH: _vectors_graph(partial(finish, coding), coding.kind)}
    table, lstm = characters
    width = lstm.hidden_size * (2 if lstm.bidirectional else 1)
    last = coding.columns(slice(-width, None))
    members[WORDS_GRAPH] = _characters_graph(table, lstm, partial(finish, last), coding.kind)
    if has_vectors:
        members[VECTORS_GRAPH] = _vectors_graph(coding.columns(slice(-width)).encoded, coding.kind)
    return members


def _narrowing_graph(coding: Coding, entrance: Bottleneck) -> bytes:
    graph = Graph()
    table = TwoPartProduct.widened(graph, coding.narrowed(graph, "rows", entrance))
    return graph.serialized({"rows": (coding.kind, ["words", "size"])}, table, coding.kind)


def _vectors_graph(encode: _Encode, kind: int) -> bytes:
    graph = Graph()
    return graph.serialized({"vectors": (FLOAT, ["words", "size"])}, encode(graph, "vectors"), kind)


def _characters_graph(
    vectors: torch.Tensor, lstm: torch.nn.LSTM, encode: _Encode, kind: int
) -> bytes:
    graph = Graph()
    reader = Recurrence(lstm, None if kind == FLOAT else vectors.abs().amax(0))
    grid = Grid(graph, "lengths")
    table = reader.inputs.as_table(graph, graph.constant(vectors))
    read = graph("Gather", "characters", grid.positions())
    states = reader.outputs.decoded(graph, reader.states(graph, grid, table, read, grid.final()))
    inputs: Shapes = {"characters": (INTEGER, ["characters"]), "lengths": (INTEGER, ["words"])}
    return graph.serialized(inputs, encode(graph, states), kind)


def sentence_members(encoder: Optional[Recurrence]) -> dict[str, Any]:
    """From what `word_members` gave for the distinct words to the state of each word in context."""
    if encoder is None:
        graph = Graph()
        return {ONE_GRAPH: graph.serialized(_lane_inputs(FLOAT), graph("Gather", "table", "rows"))}
    members: dict[str, Any] = {LAYERS: [[] for _ in range(encoder.layers)]}
    for layer, direction in product(range(encoder.layers), range(encoder.directions)):
        name = f"sentences/{layer}_{direction}.onnx"
        members[LAYERS][layer].append(name)
        members[name] = _direction_graph(encoder, layer, direction)
    return members


def _direction_graph(encoder: Recurrence, layer: int, direction: int) -> bytes:
    graph, kind = Graph(), encoder.inputs.kind
    grid, inputs = Grid(graph, "lengths", "links"), _lane_inputs(kind)
    if layer == 0:
        read = graph("Gather", "rows", grid.positions())
        states = encoder.first_layer(graph, grid, "table", read, direction)
    else:
        below = list(BELOW[: encoder.directions])
        inputs = {**inputs, **dict.fromkeys(below, (kind, _BY_CELL))}
        states = encoder.later_layer(graph, grid, below, layer, direction)
    return graph.serialized(inputs, states, kind, _BY_CELL)


def _lane_inputs(kind: int) -> Shapes:
    return {
        "table": (kind, ["distinct_words", "size"]),
        "rows": (INTEGER, ["words"]),
        "lengths": (INTEGER, ["lanes"]),
        "links": (FLOAT, ["gaps"]),
    }


def head_graph(
    encoder: Optional[Recurrence],
    layers: Sequence[tuple[torch.Tensor, torch.Tensor]],
    rectified: bool,
) -> bytes:
    """From states through linear layers, each a weight and a bias, with or without ReLU between."""
    graph = Graph()
    coding = encoder.outputs if encoder else Coding()
    values = coding.linear(graph, "states", *layers[0])
    for weight, bias in layers[1:]:
        values = graph.linear(graph("Relu", values) if rectified else values, weight, bias)
    return graph.serialized({"states": (coding.kind, ["words", "size"])}, values)


def splitter_graph(table: torch.Tensor, lstm: torch.nn.LSTM, projection: torch.nn.Linear) -> bytes:
    """From the rows of each character's features to its scores. The table is kept in 16 bits."""
    graph = Graph()
    vectors = graph("Cast", on_host(table).astype(numpy.float16), to=FLOAT)
    summed = graph("ReduceSum", graph("Gather", vectors, "rows"), [1], keepdims=0)
    grid = Grid(graph, "lengths")
    states = Recurrence(lstm).states(graph, grid, summed, grid.positions(), [grid.every()] * 2)
    inputs: Shapes = {
        "rows": (INTEGER, ["words", "features"]),
        "lengths": (INTEGER, ["windows"]),
    }
    return graph.serialized(inputs, graph.linear(states, projection.weight, projection.bias))
