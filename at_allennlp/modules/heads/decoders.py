"""From each word's label scores to a distribution over label sequences."""

from collections.abc import Sequence
from typing import Optional

import numpy
import torch
from allennlp.common import Registrable
from allennlp.modules import ConditionalRandomField

from at_allennlp.data.layout import Layout, on_device
from at_allennlp.modules import crf
from at_allennlp.modules.crf import RULED_OUT, Chain, FastConditionalRandomField

Constraints = Optional[list[tuple[int, int]]]
Counts = Sequence[Optional[torch.Tensor]]


class Decoder(torch.nn.Module, Registrable):
    """The model passes `num_tags`, and `constraints` as for AllenNLP's CRF, to bind decoding.

    `scores` is always (words, labels), with the sentences laid end to end.
    """

    default_implementation = "fast_crf"

    def log_partition(self, scores: torch.Tensor, layout: Layout) -> torch.Tensor:
        raise NotImplementedError

    def decoding_chain(self) -> Chain:
        """The scores between labels, -inf where the constraints forbid."""
        raise NotImplementedError

    def decode(self, scores: torch.Tensor, layout: Layout) -> list[int]:
        return crf.viterbi(scores, layout, self.decoding_chain())[0]

    def negative_log_likelihood(
        self, scores: torch.Tensor, layout: Layout, allowed: numpy.ndarray
    ) -> torch.Tensor:
        """For each sentence, -log of the probability of all paths through `allowed` labels."""
        ruled_out = on_device(~allowed, scores.device)
        both = torch.cat([scores, scores.masked_fill(ruled_out, RULED_OUT)])
        every, gold = self.log_partition(both, Layout(numpy.tile(layout.lengths, 2))).chunk(2)
        return every - gold


@Decoder.register("crf")
class CrfDecoder(Decoder):
    """AllenNLP's own `ConditionalRandomField`."""

    _crf_class = ConditionalRandomField

    def __init__(
        self,
        num_tags: int,
        constraints: Constraints = None,
        include_start_end_transitions: bool = True,
    ) -> None:
        super().__init__()
        self.crf = self._crf_class(num_tags, constraints, include_start_end_transitions)

    def log_partition(self, scores: torch.Tensor, layout: Layout) -> torch.Tensor:
        mask = layout.mask(scores.device)
        return self.crf._input_likelihood(layout.pad(scores), self.crf.transitions, mask)

    def decoding_chain(self) -> Chain:
        return Chain.of(self.crf).constrained(self.crf._constraint_mask)

    def decode(self, scores: torch.Tensor, layout: Layout) -> list[int]:
        paths = self.crf.viterbi_tags(layout.pad(scores), layout.mask(scores.device))
        return [tag for path, _ in paths for tag in path]


@Decoder.register("fast_crf")
class FastCrfDecoder(CrfDecoder):
    """The same weights and results as `crf`, without padding."""

    _crf_class = FastConditionalRandomField

    def log_partition(self, scores: torch.Tensor, layout: Layout) -> torch.Tensor:
        return crf.log_partition(scores, layout, Chain.of(self.crf))

    def negative_log_likelihood(
        self, scores: torch.Tensor, layout: Layout, allowed: numpy.ndarray
    ) -> torch.Tensor:
        losses = crf.compiled_loss(scores, layout, Chain.of(self.crf), allowed)
        if losses is None:
            return super().negative_log_likelihood(scores, layout, allowed)
        return losses

    decode = Decoder.decode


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

    def log_partition(self, scores: torch.Tensor, layout: Layout) -> torch.Tensor:
        return layout.sum(scores.double().logsumexp(1))

    def decoding_chain(self) -> Chain:
        zeros = torch.zeros_like(self.permitted[:-2, :-2])
        return Chain(zeros, zeros[0], zeros[0]).constrained(self.permitted)


class TagDistribution:
    """What a decoder makes of one pass's scores."""

    def __init__(self, decoder: Decoder, scores: torch.Tensor, layout: Layout) -> None:
        self._decoder, self._scores, self._layout = decoder, scores, layout
        self._parameters = [p for p in decoder.parameters() if p.requires_grad]
        # Without gradients this can only be a target, and the weights may change before its use.
        self._settled = None if torch.is_grad_enabled() else self._expectations()

    def divergence_to(self, other: "TagDistribution") -> torch.Tensor:
        """KL(self || other), exactly, as a mean over sentences. `self` is held constant."""
        self._settled = self._settled or self._expectations()
        counts, entropy = self._settled
        total = other._decoder.log_partition(other._scores, other._layout).sum()
        return (total - other._expected_score(counts) - entropy) / len(self._layout)

    def _expectations(self) -> tuple[Counts, torch.Tensor]:
        """How often each score is expected to count in a path, and the entropy."""
        # The log partition's gradient for any score is the marginal of what that score counts.
        with torch.enable_grad():
            scores = self._scores.detach().requires_grad_()
            total = self._decoder.log_partition(scores, self._layout).sum()
            counts = torch.autograd.grad(total, [scores, *self._parameters], allow_unused=True)
        return counts, (total - self._expected_score(counts)).detach()

    def _expected_score(self, counts: Counts) -> torch.Tensor:
        pairs = zip(counts, [self._scores, *self._parameters], strict=True)
        terms = [(count.double() * scores).sum() for count, scores in pairs if count is not None]
        return torch.stack(terms).sum()
