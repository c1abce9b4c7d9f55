"""Seeing a loader's next batch before the trainer does."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Optional

from allennlp.data import DataLoader, TensorDict


class Lookahead:
    """Stands in for a loader, whose attributes it gives and sets."""

    loader: DataLoader
    _remaining: Iterator[TensorDict]
    _made: list[TensorDict]

    def __init__(self, loader: DataLoader) -> None:
        vars(self).update(loader=loader, _remaining=iter(()), _made=[])

    def upcoming(self) -> Optional[TensorDict]:
        """The batch that it gives next within an epoch. It is made when first asked for."""
        if not self._made:
            self._made.extend(islice(self._remaining, 1))
        return self._made[0] if self._made else None

    def __iter__(self) -> Iterator[TensorDict]:
        vars(self).update(_remaining=iter(self.loader), _made=[])
        while self.upcoming() is not None:
            yield self._made.pop()

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.loader, name, value)
