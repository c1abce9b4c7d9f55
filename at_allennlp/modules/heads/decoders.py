"""From each word's label scores to a distribution over label sequences."""

from collections.abc import Sequence
from typing import Optional

import numpy
import torch
from allennlp.common import Registrable
from allennlp.modules import ConditionalRandomField

from at_allennlp.data.tensors import mask_of, on_device, pad
from at_allennlp.modules.crf import RULED_OUT, Chain, log_partition
from at_allennlp.words.packing import Packing

Constraints = Optional[list[tuple[int, int]]]
Counts = Sequence[Optional[torch.Tensor]]


class Decoder(torch.nn.Module, Registrable):
    """The model passes `num_tags`, and `constraints` as for AllenNLP's CRF, to bind decoding.

    `scores` is always (words, labels), with the sentences laid end to end.
    """

    default_implementation = "fast_crf"

    def log_partition(self, scores: torch.Tensor, packing: Packing) -> torch.Tensor:
        raise NotImplementedError

    def decoding_chain(self) -> Chain:
        """The scores between labels, -inf where the constraints forbid."""
        raise NotImplementedError

    def negative_log_likelihood(
        self, scores: torch.Tensor, packing: Packing, allowed: numpy.ndarray
    ) -> torch.Tensor:
        """For each sentence, -log of the probability of all paths through `allowed` labels."""
        ruled_out = on_device(~allowed, scores.device)
        scores = scores.double()  # The gradients of the two sums nearly cancel.
        both = torch.cat([scores, scores.masked_fill(ruled_out, RULED_OUT)])
        every, gold = self.log_partition(both, Packing(numpy.tile(packing.lengths, 2))).chunk(2)
        return every - gold


@Decoder.register("crf")
class CrfDecoder(Decoder):
    """AllenNLP's own `ConditionalRandomField`."""

    def __init__(
        self,
        num_tags: int,
        constraints: Constraints = None,
        include_start_end_transitions: bool = True,
    ) -> None:
        super().__init__()
        self.crf = ConditionalRandomField(num_tags, constraints, include_start_end_transitions)

    def log_partition(self, scores: torch.Tensor, packing: Packing) -> torch.Tensor:
        mask = mask_of(packing, scores.device)
        return self.crf._input_likelihood(pad(scores, packing), self.crf.transitions, mask)

    def decoding_chain(self) -> Chain:
        return Chain.of(self.crf).constrained(self.crf._constraint_mask)


@Decoder.register("fast_crf")
class FastCrfDecoder(CrfDecoder):
    """The same weights and results as `crf`, without padding."""

    def log_partition(self, scores: torch.Tensor, packing: Packing) -> torch.Tensor:
        return log_partition(scores, packing, Chain.of(self.crf))


@Decoder.register("softmax")
class SoftmaxDecoder(Decoder):
    """Each word on its own, though decoding still obeys the constraints."""

    permitted: torch.Tensor

    def __init__(self, num_tags: int, constraints: Constraints = None) -> None:
        super().__init__()
        permitted = torch.full((num_tags + 2, num_tags + 2), float(constraints is None))
        for pair in constraints or []:
            permitted[pair] = 1
        self.register_buffer("permitted", permitted, persistent=False)

    def log_partition(self, scores: torch.Tensor, packing: Packing) -> torch.Tensor:
        return pad(scores.double().logsumexp(1), packing).sum(1)

    def decoding_chain(self) -> Chain:
        zeros = torch.zeros_like(self.permitted[:-2, :-2])
        return Chain(zeros, zeros[0], zeros[0]).constrained(self.permitted)


class TagDistribution:
    """What a decoder makes of one pass's scores."""

    def __init__(self, decoder: Decoder, scores: torch.Tensor, packing: Packing) -> None:
        self._decoder, self._scores, self._packing = decoder, scores, packing
        self._parameters = [p for p in decoder.parameters() if p.requires_grad]
        # Without gradients this can only be a target, and the weights may change before its use.
        self._settled = None if torch.is_grad_enabled() else self._expectations()

    def divergence_to(self, other: "TagDistribution") -> torch.Tensor:
        """KL(self || other), exactly, as a mean over sentences. `self` is held constant."""
        self._settled = self._settled or self._expectations()
        counts, entropy = self._settled
        total = other._decoder.log_partition(other._scores, other._packing).sum()
        return (total - other._expected_score(counts) - entropy) / len(self._packing)

    def _expectations(self) -> tuple[Counts, torch.Tensor]:
        """How often each score is expected to count in a path, and the entropy."""
        # The log partition's gradient for any score is the marginal of what that score counts.
        with torch.enable_grad():
            scores = self._scores.detach().requires_grad_()
            total = self._decoder.log_partition(scores, self._packing).sum()
            counts = torch.autograd.grad(total, [scores, *self._parameters], allow_unused=True)
        return counts, (total - self._expected_score(counts)).detach()

    def _expected_score(self, counts: Counts) -> torch.Tensor:
        pairs = zip(counts, [self._scores, *self._parameters], strict=True)
        terms = [(count.double() * scores).sum() for count, scores in pairs if count is not None]
        return torch.stack(terms).sum()
