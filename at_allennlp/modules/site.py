"""Where a model offers its embeddings for perturbation."""

import numpy
import torch


class EmbeddingSite(torch.nn.Module):
    """Passes vectors through unchanged; a forward hook may replace them.

    `sentences` says which sentence each row is in, and `units` which rows share a norm when each
    embedding is normalised on its own.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    @property
    def is_watched(self) -> bool:
        return bool(self._forward_hooks)

    def forward(
        self, vectors: torch.Tensor, sentences: numpy.ndarray, units: numpy.ndarray
    ) -> torch.Tensor:
        return vectors
