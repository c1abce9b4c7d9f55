"""The tagger's layers as ONNX graphs."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Optional

import numpy
import torch

from at_allennlp.modules.compiled import on_host
from at_allennlp.runtime.exported.sentences import BELOW, LAYERS, ONE_GRAPH
from at_allennlp.training.export.builder import FLOAT, INTEGER, Graph, Shapes
from at_allennlp.training.export.recurrence import Grid, Recurrence
from at_allennlp.training.export.rounding import Coding

_BY_CELL = "steps", "lanes", "states"


def words_graph(
    has_vectors: bool,
    characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]],
    encoder: Optional[Recurrence],
) -> bytes:
    """From words' vectors and characters to their rows. `characters` is a table and an LSTM."""
    graph, parts = Graph(), []
    coding = encoder.inputs if encoder else Coding()
    inputs: dict[str, Any] = {}
    if has_vectors:
        inputs["vectors"] = FLOAT, ["words", "size"]
        parts.append("vectors")
    if characters is not None:
        inputs |= {"characters": (INTEGER, ["characters"]), "lengths": (INTEGER, ["words"])}
        vectors, lstm = characters
        reader = Recurrence(lstm, None if coding.kind == FLOAT else vectors.abs().amax(0))
        grid = Grid(graph, "lengths")
        table = reader.inputs.encoded(graph, graph.constant(vectors))
        read = graph("Gather", "characters", grid.positions())
        states = reader.states(graph, grid, table, read, grid.final())
        parts.append(reader.outputs.decoded(graph, states))
    rows = coding.encoded(graph, graph("Concat", *parts, axis=1))
    return graph.serialized(inputs, rows, coding.kind)


def sentence_members(encoder: Optional[Recurrence]) -> dict[str, Any]:
    """From what `words_graph` gave for the distinct words to the state of each word in context."""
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
    if layer < encoder.layers - 1:
        return graph.serialized(inputs, states, kind, _BY_CELL)
    return graph.serialized(inputs, encoder.at_cells(graph, states, grid.every()), kind)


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
