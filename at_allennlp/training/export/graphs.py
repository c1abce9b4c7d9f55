"""The tagger's layers as ONNX graphs."""

from collections.abc import Sequence
from typing import Any, Optional

import numpy
import torch

from at_allennlp.modules.compiled import on_host
from at_allennlp.training.export import recurrence
from at_allennlp.training.export.builder import BYTE, FLOAT, INTEGER, Graph, Shapes
from at_allennlp.training.export.recurrence import gate_inputs, in_floats, is_rounded
from at_allennlp.training.export.rounding import rounded_rows


def _kind(encoder: Optional[torch.nn.LSTM]) -> int:
    """Of the numbers that the encoder takes and gives."""
    return BYTE if is_rounded(encoder) else FLOAT


def words_graph(
    has_vectors: bool,
    characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]],
    encoder: Optional[torch.nn.LSTM],
) -> bytes:
    """From words' vectors and characters to their rows. `characters` is a table and an LSTM."""
    graph, parts = Graph(), []
    inputs: dict[str, Any] = {}
    if has_vectors:
        inputs["vectors"] = FLOAT, ["words", "size"]
        parts.append("vectors")
    if characters is not None:
        inputs |= {"characters": (INTEGER, ["characters"]), "lengths": (INTEGER, ["words"])}
        vectors, lstm = characters
        tables = gate_inputs(graph, lstm, graph.constant(vectors))
        states = recurrence.final_states(graph, lstm, tables, "characters")
        parts.append(in_floats(graph, lstm, states))
    joined = graph("Concat", *parts, axis=1)
    rows = rounded_rows(graph, joined) if is_rounded(encoder) else joined
    return graph.serialized(inputs, rows, _kind(encoder))


def sentences_graph(encoder: Optional[torch.nn.LSTM]) -> bytes:
    """From what `words_graph` gave for the distinct words to the state of each word in context."""
    graph = Graph()
    inputs: Shapes = {
        "table": (_kind(encoder), ["distinct_words", "size"]),
        "rows": (INTEGER, ["words"]),
        "lengths": (INTEGER, ["lanes"]),
        "links": (FLOAT, ["gaps"]),
    }
    if encoder is None:
        return graph.serialized(inputs, graph("Gather", "table", "rows"))
    tables = gate_inputs(graph, encoder, "table", are_rounded=is_rounded(encoder))
    states = recurrence.states_in_lanes(graph, encoder, tables, "rows")
    return graph.serialized(inputs, states, _kind(encoder))


def head_graph(
    encoder: Optional[torch.nn.LSTM],
    layers: Sequence[tuple[torch.Tensor, torch.Tensor]],
    rectified: bool,
) -> bytes:
    """From states through linear layers, each a weight and a bias, with or without ReLU between."""
    graph = Graph()
    values = in_floats(graph, encoder, "states")
    for index, (weight, bias) in enumerate(layers):
        if index and rectified:
            values = graph("Relu", values)
        values = graph.linear(values, weight, bias)
    return graph.serialized({"states": (_kind(encoder), ["words", "size"])}, values)


def splitter_graph(table: torch.Tensor, lstm: torch.nn.LSTM, projection: torch.nn.Linear) -> bytes:
    """From the rows of each character's features to its scores. The table is kept in 16 bits."""
    graph = Graph()
    vectors = graph("Cast", on_host(table).astype(numpy.float16), to=FLOAT)
    summed = graph("ReduceSum", graph("Gather", vectors, "rows"), [1], keepdims=0)
    positions = graph("Range", 0, graph("ReduceSum", "lengths", keepdims=0), 1)
    states = recurrence.all_states(graph, lstm, gate_inputs(graph, lstm, summed), positions)
    inputs: Shapes = {
        "rows": (INTEGER, ["words", "features"]),
        "lengths": (INTEGER, ["windows"]),
    }
    scores = graph.linear(in_floats(graph, lstm, states), projection.weight, projection.bias)
    return graph.serialized(inputs, scores)
