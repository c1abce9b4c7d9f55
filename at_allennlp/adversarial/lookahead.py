"""Seeing a loader's next batch before the trainer does."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, Optional

from allennlp.data import DataLoader, TensorDict


class Lookahead:
    """Stands in for a loader. `upcoming` is the batch that it gives next within an epoch."""

    def __init__(self, loader: DataLoader) -> None:
        self.loader = loader
        self.upcoming: Optional[TensorDict] = None

    def __iter__(self) -> Iterator[TensorDict]:
        for batch, following in pairwise(chain(self.loader, [None])):
            self.upcoming = following
            yield batch

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)
