"""Seeing a loader's next batch before the trainer does."""

from collections.abc import Iterator
from typing import Any, Optional

from allennlp.data import DataLoader, TensorDict
from more_itertools import peekable


class Lookahead:
    """Stands in for a loader, whose attributes it gives and sets."""

    loader: DataLoader
    _epoch: "peekable[TensorDict]"

    def __init__(self, loader: DataLoader) -> None:
        vars(self).update(loader=loader, _epoch=peekable(()))

    def upcoming(self) -> Optional[TensorDict]:
        """The batch that it gives next within an epoch. It is made when first asked for."""
        return self._epoch.peek(None)

    def __iter__(self) -> Iterator[TensorDict]:
        vars(self).update(_epoch=peekable(self.loader))
        return self._epoch

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.loader, name, value)
