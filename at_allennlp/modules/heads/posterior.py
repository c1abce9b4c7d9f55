"""The decoder's probabilities, for those who hold tensors."""

import torch

from at_allennlp.core.decoding import ChainPosterior
from at_allennlp.core.labels import LabelSet
from at_allennlp.data.layout import Layout
from at_allennlp.modules.compiled import on_host
from at_allennlp.modules.crf import Chain


class Posterior(ChainPosterior):
    """A `ChainPosterior` from tensors on any device."""

    def __init__(
        self, scores: torch.Tensor, layout: Layout, chain: Chain, labels: LabelSet
    ) -> None:
        super().__init__(on_host(scores), layout, chain.arrays(), labels)
