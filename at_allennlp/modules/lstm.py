"""Drop-in subclasses of AllenNLP's LSTM encoders that do no work on padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Optional

import numpy
import torch
from allennlp.modules import Seq2SeqEncoder, TokenEmbedder
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder
from torch.nn.utils.rnn import PackedSequence

from at_allennlp.data.layout import Layout, on_device
from at_allennlp.kernels import lstm as kernels
from at_allennlp.kernels.jobs import Board
from at_allennlp.kernels.second_core import board_for_kernels, run_both
from at_allennlp.modules.compiled import (
    as_array,
    is_compiled_for,
    product_precision,
    uses_second_core,
)
from at_allennlp.modules.deferred import DeferredGradients
from at_allennlp.modules.dropout import drop


class _Plan(NamedTuple):
    """A layer's work, in the terms of `kernels.lstm`."""

    sources: numpy.ndarray
    starts: numpy.ndarray
    lengths: numpy.ndarray
    targets: tuple[numpy.ndarray, numpy.ndarray]  # for each direction
    output_rows: int
    remember: bool
    precision: numpy.ndarray
    board: Board

    def walk(self, direction: int) -> tuple[numpy.ndarray, numpy.ndarray, bool, numpy.ndarray]:
        """The kernels' arguments from `starts` to `targets`."""
        return self.starts, self.lengths, direction == 1, self.targets[direction]


def _plan(layout: Layout, sources: Optional[numpy.ndarray], final_only: bool) -> _Plan:
    order, positions = layout.longest_first, numpy.arange(layout.size)
    starts, lengths = layout.starts[order], layout.lengths[order]
    targets = (positions, positions)
    if final_only:
        targets = (numpy.full(layout.size, -1), numpy.full(layout.size, -1))
        targets[0][starts + lengths - 1] = targets[1][starts] = order
    rows = len(layout) if final_only else layout.size
    sources = positions if sources is None else sources
    remember = torch.is_grad_enabled()
    board = board_for_kernels(uses_second_core())
    return _Plan(sources, starts, lengths, targets, rows, remember, product_precision(), board)


class _Layer(torch.autograd.Function):
    """`weights` is weight_ih, weight_hh, bias_ih, bias_hh, for each direction in turn."""

    @staticmethod
    def forward(ctx: Any, plan: _Plan, inputs: torch.Tensor, *weights: torch.Tensor) -> Any:
        rows, arrays = as_array(inputs), _in_fours([as_array(weight) for weight in weights])
        outputs = numpy.zeros((plan.output_rows, len(arrays) * weights[1].size(1)), numpy.float32)
        calls = [
            (rows, plan.sources, weight_ih, weight_hh, bias_ih + bias_hh)
            + (*plan.walk(direction), outputs, plan.remember, plan.precision, plan.board)
            for direction, (weight_ih, weight_hh, bias_ih, bias_hh) in enumerate(arrays)
        ]
        traces = run_both(kernels.forward, kernels.describe_forward, calls, uses_second_core())
        ctx.plan, ctx.weights, ctx.arrays = plan, weights, arrays
        # The traces ride on a saved tensor, so that autograd frees them after the backward pass.
        saved: Any = inputs.detach()
        saved.traces = traces
        ctx.save_for_backward(saved)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        (saved,) = ctx.saved_tensors
        rows, traces, d_outputs = as_array(saved), saved.traces, as_array(gradient)
        later = DeferredGradients.accepting(ctx.weights)
        calls = [
            (rows, *ctx.arrays[direction][:2], *ctx.plan.walk(direction), d_outputs)
            + (*trace, later is None, ctx.plan.board)
            for direction, trace in enumerate(traces)
        ]
        results = run_both(kernels.backward, kernels.describe_backward, calls, uses_second_core())
        if later is None:
            found = [d for _, ih, hh, bias in results for d in (ih, hh, bias, bias.copy())]
            d_weights: list[Optional[torch.Tensor]] = list(map(torch.from_numpy, found))
        else:
            d_weights = [None] * len(ctx.weights)
            adding = kernels.add_weight_gradients, kernels.describe_weight_gradients
            for own, trace, (*_, d_bias) in zip(_in_fours(ctx.weights), traces, results):
                # Without the rest of the trace, so that the next pass can reuse its memory.
                (*_, d_gates), previous_states = trace
                later.add(*adding, (ctx.plan.board, rows, d_gates, previous_states), own[:2])
                for bias in own[2:]:
                    later.total(bias)[:] += d_bias
        d_inputs = results[0][0]
        if len(results) == 2:
            d_inputs += results[1][0]
        return None, torch.from_numpy(d_inputs), *d_weights


def _in_fours(weights: Sequence[Any]) -> list[Sequence[Any]]:
    return [weights[first : first + 4] for first in range(0, len(weights), 4)]


def _run_in_torch(
    lstm: torch.nn.LSTM, inputs: torch.Tensor, layout: Layout, final_only: bool
) -> torch.Tensor:
    order = layout.longest_first
    steps = numpy.arange(layout.size) - layout.starts[layout.owners]
    ranks = numpy.empty(len(layout), numpy.int64)
    ranks[order] = numpy.arange(len(order))
    by_step = on_device(numpy.lexsort((ranks[layout.owners], steps)), inputs.device)
    running = torch.from_numpy(numpy.bincount(steps))
    states, (finals, _) = lstm(PackedSequence(inputs.index_select(0, by_step), running))
    if not final_only:
        return torch.empty_like(states.data).index_copy(0, by_step, states.data)
    finals = finals[-2 if lstm.bidirectional else -1 :].transpose(0, 1).flatten(1)
    rows = on_device(order, inputs.device)
    return finals.new_zeros(len(layout), finals.size(1)).index_copy(0, rows, finals)


def _run(
    lstm: torch.nn.LSTM,
    inputs: torch.Tensor,
    layout: Layout,
    sources: Optional[numpy.ndarray] = None,
    final_only: bool = False,
) -> torch.Tensor:
    """The state at each position, or each sequence's final states."""
    weights: Any = lstm.all_weights
    compiled = lstm.bias and is_compiled_for(inputs, weights[0][0])
    if sources is not None and (torch.is_grad_enabled() or not compiled):
        inputs, sources = inputs[torch.from_numpy(sources)], None
    if not compiled:
        return _run_in_torch(lstm, inputs, layout, final_only)
    directions = 2 if lstm.bidirectional else 1
    for layer in range(lstm.num_layers):
        if layer:
            inputs, sources = drop(inputs, lstm.dropout, lstm.training), None
        plan = _plan(layout, sources, final_only and layer == lstm.num_layers - 1)
        own = weights[directions * layer : directions * (layer + 1)]
        inputs = _Layer.apply(plan, inputs, *(weight for group in own for weight in group))
    return inputs


@Seq2SeqEncoder.register("fast_lstm")
class FastLstmEncoder(LstmSeq2SeqEncoder):
    """AllenNLP's `lstm` encoder, with the same arguments, weights and results."""

    def forward(
        self,
        inputs: torch.Tensor,
        mask: Optional[torch.Tensor],
        hidden_state: Optional[torch.Tensor] = None,
    ) -> torch.Tensor:
        if mask is None or hidden_state is not None or self.stateful:
            return super().forward(inputs, mask, hidden_state)
        layout = Layout.of_mask(mask)
        return layout.pad(_run(self._module, layout.unpad(inputs), layout), inputs.size(1))


@TokenEmbedder.register("fast_character_encoding")
class FastTokenCharactersEncoder(TokenCharactersEncoder):
    """AllenNLP's `character_encoding`, with the same arguments, weights and results."""

    def forward(self, token_characters: torch.Tensor) -> torch.Tensor:
        if not isinstance(self._encoder._module, LstmSeq2VecEncoder):
            return super().forward(token_characters)
        ids = token_characters.flatten(0, -2)  # (words, characters)
        layout = Layout.of_mask(ids != 0)
        encoded = encode_characters(self, self._embedding._module(layout.unpad(ids)), layout)
        return encoded.view(*token_characters.shape[:-1], -1)


def encode_words(
    encoder: Seq2SeqEncoder, inputs: torch.Tensor, layout: Layout, sources: Optional[numpy.ndarray]
) -> torch.Tensor:
    """Run any encoder on flat words. Word i is `inputs[sources[i]]`, so repeats can share a row."""
    if isinstance(encoder, FastLstmEncoder) and not encoder.stateful:
        return _run(encoder._module, inputs, layout, sources)
    if sources is not None:
        inputs = inputs[torch.from_numpy(sources)]
    return layout.unpad(encoder(layout.pad(inputs), layout.mask(inputs.device)))


def encode_characters(
    module: TokenCharactersEncoder, vectors: torch.Tensor, layout: Layout
) -> torch.Tensor:
    """What follows the embedding in any character encoder: (characters, size) -> (words, size)."""
    encoder = module._encoder._module
    if isinstance(module, FastTokenCharactersEncoder) and isinstance(encoder, LstmSeq2VecEncoder):
        return module._dropout(_run(encoder._module, vectors, layout, final_only=True))
    # A convolution needs room for its widest filter.
    width = max(int(layout.lengths.max()), *getattr(encoder, "_ngram_filter_sizes", [1]))
    return module._dropout(encoder(layout.pad(vectors, width), layout.mask(vectors.device, width)))
