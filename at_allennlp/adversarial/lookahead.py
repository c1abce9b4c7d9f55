"""Seeing a loader's next batch before the trainer does."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, Optional

from allennlp.data import DataLoader, TensorDict


class Lookahead:
    """Stands in for a loader. `upcoming` is the batch that it gives next within an epoch.

    Other attributes are the loader's, to read and to set.
    """

    loader: DataLoader
    upcoming: Optional[TensorDict]

    def __init__(self, loader: DataLoader) -> None:
        vars(self).update(loader=loader, upcoming=None)

    def __iter__(self) -> Iterator[TensorDict]:
        for batch, following in pairwise(chain(self.loader, [None])):
            vars(self).update(upcoming=following)
            yield batch

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.loader, name, value)
