"""The tagger's layers as ONNX graphs."""

from collections.abc import Sequence
from typing import Any, Optional

import torch

from at_allennlp.export.recurrence import Recurrence
from at_allennlp.modules.onnx_graph import BYTE, FLOAT, INTEGER, Coding, Graph, Shapes, as_array


def words_graph(
    has_vectors: bool, characters: Optional[tuple[torch.Tensor, torch.nn.LSTM]], coding: Coding
) -> bytes:
    """From words' vectors and characters to their rows. `characters` is a table and an LSTM."""
    graph = Graph()
    inputs: dict[str, Any] = {"vectors": (FLOAT, ["words", "size"])} if has_vectors else {}
    parts = list(inputs)
    if characters is not None:
        vectors, lstm = characters
        reader = Recurrence(lstm, as_array(vectors.abs().amax(0)) if coding.kind == BYTE else None)
        table = reader.inputs.encoded(graph, graph.constant(vectors))
        states = reader.states(graph, table, "characters", final=True)
        parts.append(reader.outputs.decoded(graph, states))
        inputs |= {"characters": (INTEGER, ["characters"]), "lengths": (INTEGER, ["words"])}
    if not parts:  # The model reads contextual states alone.
        parts = [graph("ConstantOfShape", graph("Concat", graph("Shape", "lengths"), [0], axis=0))]
        inputs = {"lengths": (INTEGER, ["words"])}
    rows = coding.encoded(graph, graph("Concat", *parts, axis=1))
    return graph.serialized(inputs, rows, coding.kind)


def sentences_graph(encoder: Optional[Recurrence]) -> bytes:
    """From a table of the distinct words' rows to the state of each word in its sentence."""
    graph, kind = Graph(), encoder.inputs.kind if encoder else FLOAT
    states = encoder.states(graph, "table", "rows") if encoder else graph("Gather", "table", "rows")
    inputs: Shapes = {
        "table": (kind, ["distinct_words", "size"]),
        "rows": (INTEGER, ["words"]),
        "lengths": (INTEGER, ["sentences"]),
    }
    return graph.serialized(inputs, states, kind)


def head_graph(
    coding: Coding, layers: Sequence[tuple[torch.Tensor, torch.Tensor]], rectified: bool
) -> bytes:
    """From states through linear layers, each a weight and a bias, with or without ReLU between."""
    graph = Graph()
    values = coding.linear(graph, "states", *layers[0])
    for weight, bias in layers[1:]:
        values = graph.linear(graph("Relu", values) if rectified else values, weight, bias)
    return graph.serialized({"states": (coding.kind, ["words", "size"])}, values)


def splitter_graph(table: torch.Tensor, lstm: torch.nn.LSTM, projection: torch.nn.Linear) -> bytes:
    """From the rows of each character's features to its scores. The table is kept in 16 bits."""
    graph = Graph()
    vectors = graph("Cast", table.half(), to=FLOAT)
    summed = graph("ReduceSum", graph("Gather", vectors, "rows"), [1], keepdims=0)
    states = Recurrence(lstm).states(graph, summed)
    inputs: Shapes = {
        "rows": (INTEGER, ["characters", "features"]),
        "lengths": (INTEGER, ["windows"]),
    }
    return graph.serialized(inputs, graph.linear(states, projection.weight, projection.bias))
