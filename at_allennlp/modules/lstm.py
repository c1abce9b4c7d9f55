"""Drop-in subclasses of AllenNLP's LSTM encoders that do next to no work on padding.

torch's fused LSTM takes only a full grid. So sequences are laid one after another in a few lanes
of equal length, with a gap after each. One more input marks the gaps, and shuts every gate there,
so that each sequence starts from a state of zero in both directions.
"""

import heapq
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, Optional

import numpy
import torch
from allennlp.modules import Seq2SeqEncoder, TokenEmbedder
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.data.tensors import mask_of, on_device, packing_of, pad, unpad
from at_allennlp.words.packing import Packing

FULL_PRECISION = "AT_ALLENNLP_FLOAT32"  # an environment variable

_SHUT = -1e4  # A gate's sigmoid is exactly 0 there, and half precision can hold the number.
_MOST_LANES = 64  # More are no faster on a CPU.
_STEPS_MULTIPLE = 4  # The fused LSTM is compiled for each shape, so shapes should recur.
CPU_HAS_BFLOAT16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()

# cuDNN copies the weights, as they are put together for each call, and warns of that.
warnings.filterwarnings("ignore", "RNN module weights are not part of", module=__name__)
_second_core: ContextVar[Optional[Executor]] = ContextVar("second_core", default=None)


class FastDropout(torch.nn.Dropout):
    """torch's `Dropout`. A random number serves four units, as a CPU is slow to draw them."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not (self.training and 0 < self.p < 1):
            return super().forward(input)
        numbers = input.new_empty(math.ceil(input.numel() / 4), dtype=torch.int64)
        draws = numbers.random_(-(2**63), None).view(torch.int16)[: input.numel()]
        mask = draws.to(torch.float32).ge_(2**16 * (self.p - 0.5)).div_(1 - self.p)
        return input * mask.view(input.shape).to(input.dtype)


class _Lanes(NamedTuple):
    """`cells` says where each position lies in the flattened (steps, width) of the lanes."""

    steps: int
    width: int
    cells: numpy.ndarray

    @classmethod
    def of(cls, packing: Packing) -> "_Lanes":
        """Each sequence, longest first, joins the lane that is shortest so far."""
        order, lengths = packing.longest_first.tolist(), packing.lengths.tolist()
        lanes = min((packing.size + len(order)) // (max(lengths) + 1), _MOST_LANES)
        ends = [(0, lane) for lane in range(lanes)]
        first_cells = numpy.zeros(len(packing), numpy.int64)
        for sequence in order:
            step, lane = ends[0]
            first_cells[sequence] = step * lanes + lane
            heapq.heapreplace(ends, (step + lengths[sequence] + 1, lane))
        longest_lane = max(ends)[0] - 1  # Its last gap is needless.
        steps = math.ceil(longest_lane / _STEPS_MULTIPLE) * _STEPS_MULTIPLE
        offsets = numpy.arange(packing.size) - packing.starts[packing.owners]
        return cls(steps, lanes, first_cells[packing.owners] + offsets * lanes)


def _precision(lstm: torch.nn.LSTM, inputs: torch.Tensor) -> torch.dtype:
    """Training rounds to bfloat16 on a CPU that has instructions for it."""
    is_learning = lstm.training and torch.is_grad_enabled()
    can_round = CPU_HAS_BFLOAT16 and inputs.device.type == "cpu"
    if is_learning and can_round and not os.environ.get(FULL_PRECISION):
        return torch.bfloat16
    return next(lstm.parameters()).dtype


def _run_direction(inputs: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
    """`inputs` is (steps, lanes, size), and its last column marks the gaps."""
    input_weight, state_weight, *biases = (weight.to(inputs.dtype) for weight in weights)
    input_weight = torch.nn.functional.pad(input_weight, (0, 1), value=_SHUT)
    zeros = inputs.new_zeros(1, inputs.size(1), state_weight.size(1))
    states, _, _ = torch.lstm(
        inputs,
        (zeros, zeros),
        [input_weight, state_weight, *biases],
        has_biases=bool(biases),
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return states.to(inputs.dtype)


def _run_layer(lstm: Any, layer: int, inputs: torch.Tensor) -> torch.Tensor:
    if not lstm.bidirectional:
        return _run_direction(inputs, *lstm.all_weights[layer])
    forward_weights, backward_weights = lstm.all_weights[2 * layer : 2 * layer + 2]
    calls = (inputs, *forward_weights), (inputs.flip(0), *backward_weights)
    forward_states, backward_states = side_by_side(_run_direction, calls)
    return torch.cat([forward_states, backward_states.flip(0)], dim=2)


def _states_at(
    lstm: torch.nn.LSTM, inputs: torch.Tensor, packing: Packing, positions: Any = slice(None)
) -> torch.Tensor:
    """(all positions, input size) -> (the positions asked for, directions * hidden size)"""
    lanes, dtype = _Lanes.of(packing), _precision(lstm, inputs)
    cells, count = on_device(lanes.cells, inputs.device), lanes.steps * lanes.width
    gaps = inputs.new_ones(count, dtype=dtype).index_fill_(0, cells, 0)
    states = gaps.new_zeros(count, inputs.size(1)).index_copy_(0, cells, inputs.to(dtype))
    states, gaps = (each.view(lanes.steps, lanes.width, -1) for each in (states, gaps))
    for layer in range(lstm.num_layers):
        if layer:
            states = FastDropout(lstm.dropout).train(lstm.training)(states)
        states = _run_layer(lstm, layer, torch.cat([states, gaps], dim=2))
    return states.flatten(0, 1).index_select(0, cells[positions]).to(inputs.dtype)


def _final_states(lstm: torch.nn.LSTM, inputs: torch.Tensor, packing: Packing) -> torch.Tensor:
    """(positions, input size) -> (sequences, directions * hidden size); 0 for an empty sequence."""
    filled = numpy.flatnonzero(packing.lengths)
    ends = numpy.concatenate([packing.bounds[filled + 1] - 1, packing.starts[filled]])
    at_last, at_first = _states_at(lstm, inputs, packing, on_device(ends, inputs.device)).chunk(2)
    finals = torch.cat([at_last[:, : lstm.hidden_size], at_first[:, lstm.hidden_size :]], dim=1)
    rows = on_device(filled, inputs.device)
    return finals.new_zeros(len(packing), finals.size(1)).index_copy_(0, rows, finals)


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
        packing = packing_of(mask)
        return pad(encode_words(self, unpad(inputs, packing), packing), packing, inputs.size(1))


@TokenEmbedder.register("fast_character_encoding")
class FastTokenCharactersEncoder(TokenCharactersEncoder):
    """AllenNLP's `character_encoding`, with the same arguments, weights and results."""

    def forward(self, token_characters: torch.Tensor) -> torch.Tensor:
        if not isinstance(self._encoder._module, LstmSeq2VecEncoder):
            return super().forward(token_characters)
        ids = token_characters.flatten(0, -2)  # (words, characters)
        packing = packing_of(ids != 0)
        encoded = encode_characters(self, self._embedding._module(unpad(ids, packing)), packing)
        return encoded.view(*token_characters.shape[:-1], -1)


def encode_words(encoder: Seq2SeqEncoder, inputs: torch.Tensor, packing: Packing) -> torch.Tensor:
    """Run any encoder on sentences laid end to end: (words, size) -> (words, its output size)."""
    if isinstance(encoder, FastLstmEncoder) and not encoder.stateful:
        return _states_at(encoder._module, inputs, packing)
    return unpad(encoder(pad(inputs, packing), mask_of(packing, inputs.device)), packing)


def encode_characters(
    module: TokenCharactersEncoder, vectors: torch.Tensor, packing: Packing
) -> torch.Tensor:
    """What follows the embedding in any character encoder: (characters, size) -> (words, size)."""
    encoder = module._encoder._module
    if isinstance(module, FastTokenCharactersEncoder) and isinstance(encoder, LstmSeq2VecEncoder):
        return module._dropout(_final_states(encoder._module, vectors, packing))
    # A convolution needs room for its widest filter.
    width = max(int(packing.lengths.max()), *getattr(encoder, "_ngram_filter_sizes", [1]))
    mask = mask_of(packing, vectors.device, width)
    return module._dropout(encoder(pad(vectors, packing, width), mask))


@contextmanager
def a_core_for_each_direction() -> Iterator[None]:
    """Meanwhile torch keeps to one thread, as its idle ones would spin on the second core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as worker:
        token = _second_core.set(worker if threads > 1 else None)
        try:
            yield
        finally:
            _second_core.reset(token)
            torch.set_num_threads(threads)


def side_by_side(
    function: Callable[..., torch.Tensor], calls: Sequence[Sequence[torch.Tensor]]
) -> Sequence[torch.Tensor]:
    """`function(*arguments)` for each of `calls`. In training, two may run at once."""
    worker = _second_core.get()
    if worker is None or len(calls) != 2 or not torch.is_grad_enabled():
        return [function(*arguments) for arguments in calls]
    return _OnTwoThreads.apply(worker, function, *calls[0], *calls[1])


class _OnTwoThreads(torch.autograd.Function):
    """Autograd goes through a graph on one thread, so each call gets a graph of its own."""

    @staticmethod
    def forward(ctx: Any, worker: Executor, function: Callable[..., Any], *tensors: Any) -> Any:
        leaves = [tensor.detach().requires_grad_() for tensor in tensors]
        ctx.worker, ctx.half = worker, len(leaves) // 2
        second = worker.submit(function, *leaves[ctx.half :])
        with torch.enable_grad():
            outputs = function(*leaves[: ctx.half]), second.result()
        ctx.save_for_backward(*outputs, *leaves)
        return tuple(output.detach() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        first, second, *leaves = ctx.saved_tensors
        # The graphs are freed with the saved tensors, unless the caller retains those.
        grad = partial(torch.autograd.grad, retain_graph=True)
        of_second = ctx.worker.submit(grad, second, leaves[ctx.half :], gradients[1])
        of_first = grad(first, leaves[: ctx.half], gradients[0])
        return None, None, *of_first, *of_second.result()
