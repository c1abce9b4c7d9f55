"""Passing over a batch again without a trace in the metrics, and with the same dropout."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from allennlp.training.metrics import Metric


def find_metrics(model: torch.nn.Module) -> list[Metric]:
    """The metrics in the attributes of a model's modules, also within dicts and lists."""

    def within(value: Any) -> Iterator[Metric]:
        if isinstance(value, Metric):
            yield value
        elif isinstance(value, (dict, list, tuple)):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item)

    return [metric for module in model.modules() for metric in within(vars(module))]


@contextmanager
def unchanged(metrics: list[Metric]) -> Iterator[None]:
    states = [copy.deepcopy(vars(metric)) for metric in metrics]
    yield
    for metric, state in zip(metrics, states, strict=True):
        metric.__dict__ = state


class RandomState:
    """torch's generators as they are now."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._host = torch.get_rng_state()
        self._gpu = torch.cuda.get_rng_state(device) if device.type == "cuda" else None

    def restore(self) -> None:
        torch.set_rng_state(self._host)
        if self._gpu is not None:
            torch.cuda.set_rng_state(self._gpu, self._device)

    @contextmanager
    def replayed(self) -> Iterator[None]:
        present = RandomState(self._device)
        self.restore()
        yield
        present.restore()
