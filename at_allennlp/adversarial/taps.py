"""Reaching into a model's passes, whoever wrote it: its embeddings, metrics and dropout."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Optional

import torch
from allennlp.common.checks import ConfigurationError
from allennlp.training.metrics import Metric

from at_allennlp.data.tensors import on_device
from at_allennlp.modules.inputs.parts import EmbeddingSite


@dataclass
class Tap:
    """What one embedding module gave in one pass. Each tensor has a row for each vector."""

    vectors: torch.Tensor  # (rows, size), unperturbed and detached
    offset: torch.Tensor  # (rows, size), added to them; the loss's gradient arrives here
    sentences: torch.Tensor  # (rows,), the sentence that the row is in
    units: torch.Tensor  # (rows,), rows that share a norm when norms are separate
    real: torch.Tensor  # (rows,), false on padding
    is_site: bool  # If so, the model has standardised the vectors, and none is padding.
    name: str = ""  # of the site or the module


def find_embeddings(
    model: torch.nn.Module, names: Optional[Sequence[str]]
) -> dict[str, torch.nn.Module]:
    """The modules for `names`, which are embedding sites or module paths. None is all sites."""
    sites = {module.name: module for module in model.modules() if isinstance(module, EmbeddingSite)}
    modules = {**dict(model.named_modules()), **sites}
    names = list(sites) if names is None else names
    missing = [name for name in names if not name or name not in modules]
    if missing or not names:
        tables = [name for name, module in modules.items() if hasattr(module, "num_embeddings")]
        problem = f"has no {', '.join(map(repr, missing))}" if missing else "has none by default"
        raise ConfigurationError(
            f"The adversarial callback needs embeddings to perturb, and the model {problem}. "
            f"Set its `embeddings` to some of {list(sites) or tables}, or remove the callback."
        )
    return {name: modules[name] for name in names}


def _first_tensor(value: Any) -> Optional[torch.Tensor]:
    if isinstance(value, dict):
        return next((t for t in map(_first_tensor, value.values()) if t is not None), None)
    return value if isinstance(value, torch.Tensor) else None


def _describe_lookup(
    name: str, inputs: tuple, output: Any, batch: dict[str, Any]
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Sentences, units and realness of the rows that a padded table lookup gives."""
    ids, first = inputs[0] if inputs else None, _first_tensor(batch)
    is_lookup = isinstance(ids, torch.Tensor) and not ids.is_floating_point() and ids.dim() > 1
    if ids is None or first is None or not is_lookup or output.shape[:-1] != ids.shape:
        raise ConfigurationError(
            f"The adversarial callback cannot perturb {name!r}, which does not turn a padded "
            "tensor of ids into one vector each. Name the embedding table inside it."
        )
    # AllenNLP pads on the right with 0, which elsewhere can be a real piece, such as RoBERTa's <s>.
    real = (ids != 0).flip(-1).cumsum(-1).flip(-1).flatten() > 0
    rows = torch.arange(ids.numel(), device=ids.device)
    sentences = torch.div(rows, ids.numel() // len(first), rounding_mode="floor")
    return sentences, torch.div(rows, ids.size(-1), rounding_mode="floor"), real


@contextmanager
def tapped(
    modules: dict[str, torch.nn.Module],
    batch: dict[str, Any],
    offsets: Optional[Sequence[torch.Tensor]] = None,
) -> Iterator[list[Tap]]:
    """During one pass over `batch`, add `offsets`, in order of use, to what the modules give.

    Without `offsets`, add zeros that collect the gradient, and record a `Tap` for each.
    """
    taps: list[Tap] = []
    remaining = iter(offsets or [])

    def hook(name: str, module: torch.nn.Module, inputs: tuple, output: torch.Tensor) -> Any:
        if offsets is not None:
            return output + next(remaining).view(output.shape).to(output.dtype)
        own = isinstance(module, EmbeddingSite)
        if own:
            sentences, units = (on_device(part, output.device) for part in inputs[1:])
            real = torch.ones_like(sentences, dtype=torch.bool)
        else:
            sentences, units, real = _describe_lookup(name, inputs, output, batch)
        vectors = output.detach().flatten(0, -2)
        offset = torch.zeros_like(vectors, requires_grad=True)
        taps.append(Tap(vectors, offset, sentences, units, real, is_site=own, name=name))
        return output + offset.view(output.shape)

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, name)))
        yield taps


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

    @contextmanager
    def replayed(self) -> Iterator[None]:
        with torch.random.fork_rng([] if self._gpu is None else [self._device]):
            torch.set_rng_state(self._host)
            if self._gpu is not None:
                torch.cuda.set_rng_state(self._gpu, self._device)
            yield
