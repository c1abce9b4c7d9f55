"""Finding out which errors in the sentence LSTM's gates would move a model's scores.

The model reads its training words in a random order. Its training sentences would leave it in
little doubt, and the dev sentences are for judging the result.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from allennlp.data.vocabulary import DEFAULT_OOV_TOKEN, DEFAULT_PADDING_TOKEN

from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.seen_words import labelled_words
from at_allennlp.models.sequence_tagger import SequenceTagger

_NO_WORDS = DEFAULT_PADDING_TOKEN, DEFAULT_OOV_TOKEN
_BATCHES, _SENTENCES, _WORDS = 6, 160, 25
_UNKNOWN_SHARE = 0.1  # of the words
_CASINGS = {str: 8, str.upper: 1, str.lower: 1}  # with how many sentences get each
_TEMPERATURE = 2  # Labels that lose narrowly here may win in real text.

Place = tuple[int, int]  # a layer and a direction


class GateUsage(NamedTuple):
    """Of one layer and direction, whose operand is its input beside its previous state.

    `mean` and `covariance` are the operand's. An error `e` in the gates shifts the scores of
    doubtful labels by a mean square of `e @ sensitivity @ e`.
    """

    mean: torch.Tensor
    covariance: torch.Tensor
    sensitivity: torch.Tensor

    def of_columns(self, chosen: slice) -> "GateUsage":
        return GateUsage(self.mean[chosen], self.covariance[chosen, chosen], self.sensitivity)


class _Reading(NamedTuple):
    """Each is (steps, sentences, size). The gates' gradient is that of `projected`."""

    operands: torch.Tensor
    projected: torch.Tensor


def gate_usage(model: SequenceTagger, lstm: torch.nn.LSTM) -> dict[Place, GateUsage]:
    """The same every time, and without a trace in the model or in any shared random state."""
    moments: dict[Place, Any] = defaultdict(float)
    sensitivities: dict[Place, Any] = defaultdict(float)
    noise = torch.Generator().manual_seed(0)
    words = [word for word in labelled_words(model.vocab) if word not in _NO_WORDS]
    for batch in _shuffled_text(words):
        rows = torch.cat(model.embed_alone(batch.words), dim=1).detach()
        with torch.enable_grad():
            inputs = rows.view(_SENTENCES, _WORDS, -1).transpose(0, 1).requires_grad_()
            states, readings = _read(lstm, inputs)
            scores = model.heads(states.transpose(0, 1).flatten(0, 1), batch)
            probes = [_probe(each, noise) for each in scores.values()]
            gradients = torch.autograd.grad(probes, [each.projected for each in readings.values()])
        for (place, reading), gradient in zip(readings.items(), gradients, strict=True):
            slopes = gradient.flatten(0, 1)
            operands = torch.nn.functional.pad(reading.operands.flatten(0, 1), (0, 1), value=1)
            moments[place] += operands.T @ operands
            sensitivities[place] += slopes.T @ slopes / _BATCHES
    return {place: _usage(moments[place], sensitivities[place]) for place in moments}


def _usage(moments: torch.Tensor, sensitivity: torch.Tensor) -> GateUsage:
    """The `moments` are of operands that end in a 1."""
    moments = moments.cpu().double() / float(moments[-1, -1])
    mean = moments[-1, :-1]
    return GateUsage(mean, moments[:-1, :-1] - mean.outer(mean), sensitivity.cpu().double())


def _shuffled_text(vocabulary: Sequence[str]) -> Iterator[SentenceBatch]:
    """By Zipf's law, as the vocabulary lists common words first."""
    draw = random.Random(0)
    bounds = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def word() -> str:
        if draw.random() >= _UNKNOWN_SHARE:
            return draw.choices(vocabulary, cum_weights=bounds)[0]
        first, second = draw.choices(vocabulary, k=2)
        return first[: len(first) // 2] + second[len(second) // 2 :]

    for _ in range(_BATCHES):
        casings: Any = draw.choices(list(_CASINGS), list(_CASINGS.values()), k=_SENTENCES)
        yield SentenceBatch([[cased(word()) for _ in range(_WORDS)] for cased in casings])


def _read(lstm: torch.nn.LSTM, inputs: torch.Tensor) -> tuple[torch.Tensor, dict[Place, _Reading]]:
    """What `lstm` gives, step by step, since torch's own hides its gates."""
    groups: Any = iter(lstm.all_weights)
    readings = {}
    for layer in range(lstm.num_layers):
        outputs = []
        for direction in range(2 if lstm.bidirectional else 1):
            ordered = inputs.flip(0) if direction else inputs
            states, readings[layer, direction] = _read_forward(ordered, *next(groups))
            outputs.append(states.flip(0) if direction else states)
        inputs = torch.cat(outputs, dim=2)
    return inputs, readings


def _read_forward(
    inputs: torch.Tensor, weight: torch.Tensor, recurrent: torch.Tensor, *biases: torch.Tensor
) -> tuple[torch.Tensor, _Reading]:
    projected = inputs @ weight.T + sum(biases)
    cell = inputs.new_zeros(inputs.size(1), recurrent.size(1))
    states = [cell]
    for step in projected.unbind():
        write, forget, candidate, read = (step + states[-1] @ recurrent.T).chunk(4, dim=1)
        cell = forget.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        states.append(read.sigmoid() * cell.tanh())
    operands = torch.cat([inputs, torch.stack(states[:-1])], dim=2).detach()
    return torch.stack(states[1:]), _Reading(operands, projected)


def _probe(scores: torch.Tensor, noise: torch.Generator) -> torch.Tensor:
    """Its gradient's covariance is a head's Fisher information, over the head's total doubt.

    So a column that is seldom in doubt, as one of entities is, counts as much as any other.
    """
    chances = (scores.detach() / _TEMPERATURE).softmax(1)
    doubt = (chances * (1 - chances)).sum().clamp(min=1)
    slopes = chances.sqrt() * torch.randn(chances.shape, generator=noise).to(chances)
    slopes -= chances * slopes.sum(1, keepdim=True)
    return (slopes * scores).sum() / doubt.sqrt()
