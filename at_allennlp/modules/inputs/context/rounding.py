"""Turning the layers of BERT, RoBERTa or XLM-R into ONNX graphs that multiply in 8 bits.

No scale is taken from a batch, so that no sentence's states depend on the others.
"""

from collections import defaultdict
from typing import Any, Optional

import numpy
import torch

from at_allennlp.modules.inputs.context.encoder import TransformersEncoder
from at_allennlp.modules.inputs.input_table import tokenizer_members
from at_allennlp.modules.onnx_graph import (
    FLOAT,
    INTEGER,
    LARGEST_WEIGHT,
    RUNTIMES_OWN,
    ZERO,
    Graph,
    Shapes,
    rounded_table,
)

# By type of model: the row of its table of positions that the first piece takes.
_FIRST_POSITIONS = {"bert": 0, "roberta": 2, "xlm-roberta": 2, "camembert": 2}
_GELU_ZERO, _GELU_LEAST = numpy.uint8(32), -0.17  # Few bytes need stand for negative values.
_HEADROOM = 1.2  # for values beyond those that calibration met
_CALIBRATION_LENGTHS = [3, 8, 16, 24, 32, 48, 64, 128] * 4


def why_not_roundable(encoder: TransformersEncoder) -> Optional[str]:
    config = encoder.model.config
    is_usual = (
        config.model_type in _FIRST_POSITIONS
        and config.hidden_act == "gelu"
        and config.position_embedding_type == "absolute"
        and not config.is_decoder
    )
    if not is_usual:
        return f"a model of type {config.model_type} whose layers are not BERT's"
    return None if encoder.tokenizer.is_fast else "which has no tokenizer.json"


@torch.no_grad()
def rounded_members(encoder: TransformersEncoder) -> dict[str, Any]:
    """All that a `RoundedEncoder` opens, without its folder's name."""
    model, tokenizer = encoder.model, encoder.tokenizer
    samples = _calibration_inputs(encoder)
    members = {
        "settings.json": {
            "layers": list(encoder.layers),
            "width": encoder.width,
            "frame": tokenizer.build_inputs_with_special_tokens([]),
            "special": tokenizer.all_special_ids,
            "unknown": tokenizer.unk_token_id,
        },
        **rounded_table(model.embeddings.word_embeddings.weight),
        "layer_0.onnx": _embedding_graph(model, encoder.width + 2),
        **tokenizer_members(tokenizer.backend_tokenizer.to_str().encode()),
    }
    for depth, layer in enumerate(model.encoder.layer, 1):
        members[f"layer_{depth}.onnx"] = _layer_graph(layer, samples)
    return members


def _calibration_inputs(encoder: TransformersEncoder) -> dict[torch.nn.Module, torch.Tensor]:
    """For each linear layer, the least, mean and largest value in each channel of its input.

    The pieces are drawn by Zipf's law. That needs no corpus, and covers every script.
    """
    found = defaultdict(list)

    def note(linear: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        values = inputs[0].flatten(0, -2)
        found[linear].append(torch.stack([values.amin(0), values.sum(0), values.amax(0)]))

    linears = [each for each in encoder.model.encoder.modules() if type(each) is torch.nn.Linear]
    hooks = [linear.register_forward_pre_hook(note) for linear in linears]
    draw, pieces = numpy.random.default_rng(0), 0
    for length in _CALIBRATION_LENGTHS:
        ids = encoder.tokenizer.vocab_size ** draw.uniform(0.15, 1, min(length, encoder.width))
        framed = encoder.tokenizer.build_inputs_with_special_tokens(ids.astype(int).tolist())
        encoder.model(torch.tensor([framed]))
        pieces += len(framed)
    for hook in hooks:
        hook.remove()
    ranges = {}
    for linear, noted in found.items():
        least, sums, largest = torch.stack(noted, dim=1)
        ranges[linear] = torch.stack([least.amin(0), sums.sum(0) / pieces, largest.amax(0)])
    return ranges


def _embedding_graph(model: Any, positions: int) -> bytes:
    graph, embeddings = Graph(), model.embeddings
    first = _FIRST_POSITIONS[model.config.model_type]
    table = embeddings.position_embeddings.weight[first : first + positions]
    added = graph("Gather", table + embeddings.token_type_embeddings.weight[0], "positions")
    inputs: Shapes = {
        "rows": (FLOAT, ["pieces", table.size(1)]),
        "positions": (INTEGER, ["pieces"]),
    }
    return graph.serialized(inputs, _normalized(graph, "rows", added, embeddings.LayerNorm))


def _layer_graph(layer: Any, ranges: dict[torch.nn.Module, torch.Tensor]) -> bytes:
    graph, attention = Graph(), layer.attention.self
    size = attention.query.in_features

    def closing(block: Any, values: str, skipped: str, zero: numpy.uint8) -> str:
        product = _product_by_rows(graph, values, block.dense, ranges[block.dense], zero)
        return _normalized(graph, product, skipped, block.LayerNorm)

    three = [attention.query, attention.key, attention.value]
    projected = _product_by_channels(graph, "states", three, ranges[attention.query])
    attended = _attended(graph, projected, attention.num_attention_heads, size)
    states = closing(layer.attention.output, attended, "states", ZERO)
    dense = layer.intermediate.dense
    widened = _product_by_channels(graph, states, [dense], ranges[dense])
    states = closing(layer.output, graph("Gelu", widened, domain=RUNTIMES_OWN), states, _GELU_ZERO)
    inputs: Shapes = {"states": (FLOAT, ["pieces", size]), "lengths": (INTEGER, ["windows"])}
    return graph.serialized(inputs, states)


def _normalized(graph: Graph, values: str, skipped: str, norm: torch.nn.LayerNorm) -> str:
    """ONNX Runtime's SkipLayerNormalization takes eight times as long as these two steps."""
    added = graph("Add", values, skipped)
    return graph("LayerNormalization", added, norm.weight, norm.bias, epsilon=norm.eps)


def _attended(graph: Graph, projected: str, heads: int, size: int) -> str:
    """Each window attends to itself alone. `projected` has its queries, keys and values."""
    each = graph.inner()
    (window,) = each.new_names(1)
    three = each.several(3, "Split", window, axis=2)
    result = each("MultiHeadAttention", *three, num_heads=heads, domain=RUNTIMES_OWN)
    body = each.finished(
        {window: (FLOAT, [1, "length", 3 * size])}, {result: (FLOAT, [1, "length", size])}
    )
    windows = graph("SplitToSequence", graph("Unsqueeze", projected, [0]), "lengths", axis=1)
    joined = graph("ConcatFromSequence", graph("SequenceMap", windows, body=body), axis=1)
    return graph("Squeeze", joined, [0])


def _rounded(weight: torch.Tensor) -> tuple[numpy.ndarray, torch.Tensor, torch.Tensor]:
    """Integers, (inputs, outputs); each output's step; and the weight that they stand for."""
    steps = weight.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
    whole = (weight / steps[:, None]).round()
    return whole.T.char().numpy(), steps, whole * steps[:, None]


def _product_by_channels(
    graph: Graph, values: str, linears: list[torch.nn.Linear], calibration: torch.Tensor
) -> str:
    """For the output of a layer norm, a few of whose channels are always far wider than the rest.

    Each is shifted and scaled, so that it shares its width with its weights, as in SmoothQuant.
    """
    weight = torch.cat([each.weight for each in linears])
    least, mean, largest = calibration
    middle, half = (largest + least) / 2, ((largest - least) / 2).clamp(min=1e-3)
    scales = (half / weight.abs().amax(0).clamp(min=1e-5)).sqrt()
    step = (half / scales).max() * _HEADROOM / 127
    integers, steps, rounded = _rounded(weight * scales)
    # At the mean input, the bias makes up for the rounding.
    bias = torch.cat([each.bias for each in linears]) + weight @ mean
    bias -= rounded @ ((mean - middle) / scales)
    scaled = graph("Mul", graph("Sub", values, middle), 1 / scales)
    coded = graph("QuantizeLinear", scaled, step, ZERO)
    operands = coded, integers, step, steps, ZERO, "", bias
    return graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)


def _product_by_rows(
    graph: Graph, values: str, linear: torch.nn.Linear, calibration: torch.Tensor, zero: numpy.uint8
) -> str:
    """For values that are wide for a few pieces: each piece has its own step."""
    integers, steps, rounded = _rounded(linear.weight)
    if zero == ZERO:
        largest, floor = graph("ReduceMax", graph("Abs", values), axes=[1], keepdims=0), 1e-9
    else:
        largest, floor = graph("ReduceMax", values, axes=[1], keepdims=0), -_GELU_LEAST / int(zero)
    own = graph("Max", graph("Div", largest, numpy.float32(255 - zero)), numpy.float32(floor))
    zeros = graph("Expand", zero, graph("Shape", own))
    coded = graph("QuantizeLinear", values, own, zeros, axis=0)
    operands = coded, integers, numpy.float32(1), steps, zero
    product = graph("MatMulIntegerToFloat", *operands, domain=RUNTIMES_OWN)
    _, mean, _ = calibration
    bias = linear.bias + (linear.weight - rounded) @ mean
    return graph("Add", graph("Mul", product, graph("Unsqueeze", own, [1])), bias)
