"""Seeing a loader's next batch before the trainer does."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Optional

from allennlp.data import DataLoader, TensorDict


class Lookahead:
    """Stands in for a loader. `upcoming` is the batch that it gives next within an epoch.

    Other attributes are the loader's, to read and to set.
    """

    loader: DataLoader
    _remaining: Iterator[TensorDict]

    def __init__(self, loader: DataLoader) -> None:
        vars(self).update(loader=loader, _remaining=iter(()))

    @cached_property
    def upcoming(self) -> Optional[TensorDict]:
        return next(self._remaining, None)

    def __iter__(self) -> Iterator[TensorDict]:
        vars(self).update(_remaining=iter(self.loader))
        vars(self).pop("upcoming", None)
        while (batch := self.upcoming) is not None:
            del self.upcoming
            yield batch

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.loader, name, value)
