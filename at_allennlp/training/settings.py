"""Checking a config before anything is built: every key is read, and every value can be used.

AllenNLP builds objects from the signatures of their constructors. This walks the same signatures,
so a part that a user registers is checked as ours are.
"""

import collections.abc
import dataclasses
import difflib
import inspect
import json
import re
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Optional, Union, get_args, get_origin

from allennlp.commands.train import TrainModel
from allennlp.common import FromParams, Lazy, Registrable
from allennlp.common.checks import ConfigurationError
from allennlp.common.from_params import infer_constructor_params
from allennlp.nn.parallel import DdpAccelerator

from at_allennlp.data.corpus_size import for_size
from at_allennlp.errors import InputError
from at_allennlp.training.overrides import Config

# By the name of a numeric key, in our parts and AllenNLP's: what its values must be.
_RANGES: list[tuple[str, str, Callable[[float], bool]]] = [
    (r"betas", "from 0 to below 1", lambda x: 0 <= x < 1),
    (r"(\w+_)?dropout|momentum|gamma", "from 0 to 1", lambda x: 0 <= x <= 1),
    (r"(train_)?share", "above 0 and at most 1", lambda x: 0 < x <= 1),
    (r"grad_norm|grad_clipping|(step|probe)_size", "above 0", lambda x: x > 0),
    (
        r"\w+_(size|dim|column)|columns|num_(epochs|layers|filters|gradient_accumulation_steps)"
        r"|patience|every|steps|iterations|most|batches_per_epoch|max_instances",
        "1 or more",
        lambda x: x >= 1,
    ),
    (
        r"lr|eps|alpha|(weight_)?decay|weight|initial_std|unknown_smoothing|unlabeled_ratio"
        r"|num_workers|words|fewest|max_unseen_words",
        "0 or more",
        lambda x: x >= 0,
    ),
    (r"cuda_devices?", "-1 or a GPU's number", lambda x: x >= -1),
    (r"seeds|numpy_seed", "from 0 to 4294967295", lambda x: 0 <= x < 2**32),
]
_PLAIN_TYPES: dict[Any, tuple[str, tuple[type, ...]]] = {
    bool: ("true or false", (bool,)),
    int: ("a whole number", (int,)),
    float: ("a number", (int, float)),
    str: ("a string", (str,)),
    Path: ("a string", (str,)),
}
# Constructors take these from the run. As keys they would be no use to suggest.
_PROVIDED = {"self", "vocab", "serialization_dir", "examples", "record", "column", "local_rank"}
_KNOWN_PACKAGES = ("allennlp.", "at_allennlp.")


@dataclasses.dataclass
class _Distributed:
    cuda_devices: Optional[list[int]] = None
    num_nodes: int = 1
    primary_address: str = ""
    primary_port: Union[int, str, None] = None
    ddp_accelerator: Optional[DdpAccelerator] = None


# The keys that `allennlp train` reads before it builds the run.
_COMMAND_KEYS = {
    "random_seed": Optional[int],
    "numpy_seed": Optional[int],
    "pytorch_seed": Optional[int],
    "include_in_archive": Optional[list[str]],
    "distributed": Optional[_Distributed],
    "evaluation": Any,
}


class SettingsError(ConfigurationError, InputError):
    """A key or a value that cannot be used."""


def check_config(config: Config, where: str = "") -> None:
    """Raise for the first mistake in a training config, at either size of corpus."""
    for size in ("small", "large"):
        check_settings(for_size(config, size), TrainModel, where)


def check_settings(settings: Any, kind: type, where: str = "") -> None:
    """`kind` is built by `from_params`, or is a dataclass."""
    checker = _Checker()
    for problem in list(checker.value(settings, kind, "", has_ranges=True)):
        text = problem.text or checker.describe_unknown(problem)
        raise SettingsError(f"{where}: {text}" if where else text)


class _Problem(NamedTuple):
    key: str
    text: str = ""  # empty for a key that nothing reads
    name: str = ""
    siblings: Iterable[str] = ()


class _Checker:
    def __init__(self) -> None:
        self._real_keys: list[str] = []

    def describe_unknown(self, problem: _Problem) -> str:
        name = problem.name
        parent = problem.key.removesuffix(name)
        # The right name in the wrong place is the likeliest slip, and then a misspelt one.
        nearest = [key for key in self._real_keys if key.rpartition(".")[2] == name][:1]
        for cutoff in (0.75, 0):
            close = difflib.get_close_matches(name, problem.siblings, n=1, cutoff=cutoff)
            if close and (cutoff or not nearest):
                nearest = [parent + close[0]]
                break
        hint = f"The nearest real key is {nearest[0]}." if nearest else "Remove it."
        if "." in name and "overrides" in problem.siblings:
            hint = "Changes to the config go under `overrides`."
        return f"Nothing reads the key {problem.key}. {hint}"

    def value(self, value: Any, kind: Any, key: str, has_ranges: bool) -> Iterator[_Problem]:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, types.UnionType):
            fitting = [each for each in arguments if _has_shape(value, each)]
            found = [list(self.value(value, each, key, has_ranges)) for each in fitting]
            yield from min(found, key=len) if found else [_mismatch(key, value, kind)]
        elif not _has_shape(value, kind):
            yield _mismatch(key, value, kind)
        elif origin is Lazy:
            yield from self.value(value, arguments[0], key, has_ranges)
        elif _is_built(kind):
            yield from self._part(value, kind, key)
        elif isinstance(value, dict) and len(arguments) == 2:
            for name, item in value.items():
                yield from self.value(item, arguments[1], f"{key}.{name}", has_ranges)
        elif isinstance(value, list) and arguments:
            is_tuple = origin is tuple and ... not in arguments
            for index, item in enumerate(value):
                each = arguments[index if is_tuple else 0]
                yield from self.value(item, each, f"{key}.{index}", has_ranges)
        elif has_ranges and type(value) in (int, float):
            name = re.sub(r"(\.\d+)+$", "", key).rpartition(".")[2]
            for pattern, described, is_valid in _RANGES:
                if re.fullmatch(pattern, name):
                    if not is_valid(value):
                        yield _Problem(key, f"{key} is {value}; it must be {described}.")
                    break

    def _part(self, value: Any, base: Any, key: str) -> Iterator[_Problem]:
        settings = {"type": value} if isinstance(value, str) else dict(value)
        prefix = f"{key}." if key else ""
        kind, constructor = base, None
        if Registrable._registry.get(base):
            name = settings.pop("type", base.default_implementation)
            if "_pretrained" in settings:
                return
            if name is None:  # The part's owner may choose a type, so any of them will do.
                choices = [{**settings, "type": each} for each in base.list_available()]
                yield from min((list(self._part(each, base, key)) for each in choices), key=len)
                return
            try:
                kind, constructor = base.resolve_class_name(str(name))
            except ConfigurationError:
                (close,) = difflib.get_close_matches(str(name), base.list_available(), 1, cutoff=0)
                yield _Problem(key, _UNREGISTERED.format(prefix, json.dumps(name), close))
                return
        keys = _keys_of(kind, constructor)
        if keys is None:
            return
        if base is TrainModel:
            keys |= _COMMAND_KEYS
        siblings = [
            name for name in keys if dataclasses.is_dataclass(kind) or name not in _PROVIDED
        ]
        self._real_keys += [prefix + name for name in siblings]
        is_known = kind.__module__.startswith(_KNOWN_PACKAGES)
        for name, item in settings.items():
            if name in keys:
                yield from self.value(item, keys[name], prefix + name, is_known)
            elif is_known or not _takes_any_key(kind, constructor):
                yield _Problem(prefix + name, name=name, siblings=siblings)
        groups = settings.get("parameter_groups")
        for index, group in enumerate(groups if isinstance(groups, list) else ()):
            options = group[-1] if isinstance(group, list) and group else None
            for name, item in options.items() if isinstance(options, dict) else ():
                place = f"{prefix}parameter_groups.{index}.1.{name}"
                if name in keys:
                    yield from self.value(item, keys[name], place, is_known)
                elif name != "requires_grad":
                    yield _Problem(place, name=name, siblings=siblings)


_UNREGISTERED = (
    '{}type is {}, which is not registered. The nearest type is "{}". For a part of your own, '
    "add --include-package."
)


def _is_built(kind: Any) -> bool:
    is_class = inspect.isclass(kind) and get_origin(kind) is None
    return is_class and (issubclass(kind, FromParams) or dataclasses.is_dataclass(kind))


def _keys_of(kind: Any, constructor: Optional[str]) -> Optional[dict[str, Any]]:
    """Each key's annotation. None for a class that reads its settings in a way of its own."""
    if not inspect.isclass(kind):
        return None
    reader = getattr(kind, "from_params", FromParams.from_params)
    if reader.__func__ is not FromParams.from_params.__func__:
        if not reader.__module__.startswith("at_allennlp."):
            return None
    parameters = infer_constructor_params(kind, getattr(kind, constructor or "__init__"))
    keys = {
        name: Optional[each.annotation] if _may_be_null(each) else each.annotation
        for name, each in parameters.items()
        if each.kind is not each.VAR_KEYWORD
    }
    if "run_confidence_checks" in keys:  # The trainer reads this older name from its **kwargs.
        keys["run_sanity_checks"] = bool
    return keys


def _may_be_null(parameter: inspect.Parameter) -> bool:
    if isinstance(parameter.annotation, str):
        return False
    return parameter.default is None or parameter.annotation is bool


def _takes_any_key(kind: type, constructor: Optional[str]) -> bool:
    parameters = inspect.signature(getattr(kind, constructor or "__init__")).parameters
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _shape(kind: Any) -> Optional[tuple[str, tuple[type, ...]]]:
    """How to describe an annotation, and the JSON types that it takes. None for any value."""
    origin = get_origin(kind) or kind
    if kind is type(None):
        return "null", (kind,)
    if origin is Lazy or _is_built(kind):
        return "an object", (dict, str) if origin is Lazy or issubclass(kind, FromParams) else (
            dict,
        )
    if origin in (dict, collections.abc.Mapping):
        return "an object", (dict,)
    if origin in (list, tuple, set, collections.abc.Sequence, collections.abc.Iterable):
        return "a list", (list,)
    return None if origin is Literal else _PLAIN_TYPES.get(kind)


def _has_shape(value: Any, kind: Any) -> bool:
    shape = _shape(kind)
    if kind is bool and value in (0, 1):
        return True
    if get_origin(kind) is tuple and isinstance(value, list) and ... not in get_args(kind):
        return len(value) == len(get_args(kind))
    if shape is None:  # No config can spell a torch.device, so it takes nothing as an alternative.
        return not getattr(kind, "__module__", "").startswith("torch") or kind.__name__ != "device"
    return type(None if value == "None" else value) in shape[1]


def _mismatch(key: str, value: Any, kind: Any) -> _Problem:
    kinds = get_args(kind) if get_origin(kind) in (Union, types.UnionType) else [kind]
    wanted = dict.fromkeys(shape[0] for shape in map(_shape, kinds) if shape)
    if get_origin(kind) is tuple:
        wanted = {f"a list of {len(get_args(kind))}": None}
    shown = json.dumps(value, ensure_ascii=False)
    hint = " Write it without quotes." if re.fullmatch(r'"(true|false|[-\d.e]+)"', shown) else ""
    if re.fullmatch(r'"\d+,\d+"', shown):
        hint = " Write it with a decimal point, and without quotes."
    return _Problem(
        key, f"{key or 'The config'} is {shown}; it must be {' or '.join(wanted)}.{hint}"
    )
