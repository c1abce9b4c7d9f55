"""Reading a config, changing it as `-o` asks, and checking it before anything is built.

AllenNLP builds objects from the signatures of their constructors. The check walks those too,
so a part that a user registers is checked as ours are.
"""

import dataclasses
import difflib
import json
import re
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union, get_args, get_origin

from allennlp.commands.train import TrainModel
from allennlp.common import Lazy, Params, Registrable, file_utils
from allennlp.common.checks import ConfigurationError
from allennlp.common.params import parse_overrides, with_overrides
from allennlp.nn.parallel import DdpAccelerator

from at_allennlp.data.corpus_size import for_size
from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, writing_under
from at_allennlp.training.signatures import (
    KNOWN_PACKAGES,
    has_shape,
    is_built,
    item_kind,
    keys_of,
    shape_of,
    takes_any_key,
)

Config = dict[str, Any]
# By the name of a numeric key, in our parts and AllenNLP's: what its values must be.
_RANGES: list[tuple[str, str, Callable[[float], bool]]] = [
    (r"betas", "from 0 to below 1", lambda x: 0 <= x < 1),
    (r"(\w+_)?dropout|momentum|gamma|rate", "from 0 to 1", lambda x: 0 <= x <= 1),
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
# Constructors take these from the run. As keys they would be no use to suggest.
_PROVIDED = {"self", "vocab", "serialization_dir", "examples", "record", "column", "local_rank"}


def read_config(path: Union[str, Path]) -> Config:
    if "://" not in str(path) and not Path(path).expanduser().is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        # AllenNLP makes its cache's folder even for a local file.
        with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
            content = Params.from_file(str(path)).params
    except RuntimeError as error:
        raise InputError(f"{path} is not valid Jsonnet: {str(error).strip()}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must be an object, not {json.dumps(content)}.")
    return content


def read_overrides(text: str) -> Config:
    try:
        overrides = parse_overrides(text)
    except RuntimeError as error:
        raise InputError(f"--overrides is not valid Jsonnet: {str(error).strip()}") from None
    if not isinstance(overrides, dict):
        raise InputError(f"--overrides must be an object, not {json.dumps(overrides)}.")
    return overrides


def apply_overrides(config: Config, overrides: Config, where: str) -> Config:
    # One at a time, so that "a.b" can refine what "a" has just set.
    for key in sorted(overrides):
        try:
            config = with_overrides(config, {key: overrides[key]})
        except ValueError:
            raise InputError(f"{where}: cannot set {key!r}{_why_not(config, key)}") from None
    return config


def _why_not(part: Any, key: str) -> str:
    names = key.split(".")
    for depth, name in enumerate(names[:-1]):
        pairs = enumerate(part) if isinstance(part, list) else part.items()
        members: Config = {str(each): value for each, value in pairs}
        parent = ".".join(names[: depth + 1])
        if name not in members:
            break
        part = members[name]
        if not isinstance(part, (dict, list)):
            return f", because {parent!r} is {json.dumps(part)}. Set {parent!r} as a whole."
    else:
        return ", because the list is shorter than that. Set the list as a whole."
    close = difflib.get_close_matches(name, members, n=1)
    guess = f" Did you mean {'.'.join([*names[:depth], *close, *names[depth + 1 :]])!r}?"
    remedy = guess if close else f" Correct the name, or set {parent!r} as a whole."
    return f", because the config has no {parent!r}.{remedy}"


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
        text = checker.describe(problem)
        raise SettingsError(f"{where}: {text}" if where else text)


@contextmanager
def refusals_explained() -> Iterator[None]:
    """AllenNLP's and torch's constructors refuse some mixes of settings with a ValueError."""
    try:
        yield
    except ValueError as error:
        *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
        is_theirs = frame.f_globals["__name__"].startswith(("allennlp.", "torch."))
        if not is_theirs or frame.f_code.co_name != "__init__":
            raise
        part = type(frame.f_locals["self"]).__name__
        raise SettingsError(f"The settings of {part} cannot be used: {error}") from error


class _BadValue(NamedTuple):
    message: str


class _UnreadKey(NamedTuple):
    prefix: str
    name: str
    siblings: list[str]


_Problems = Iterator[Union[_BadValue, _UnreadKey]]


class _Checker:
    """Walks a config beside the annotations that it must fit, and collects the real keys."""

    def __init__(self) -> None:
        self._real_keys: list[str] = []

    def describe(self, problem: Union[_BadValue, _UnreadKey]) -> str:
        if isinstance(problem, _BadValue):
            return problem.message
        prefix, name, siblings = problem
        misspelt = [prefix + key for key in difflib.get_close_matches(name, siblings, 1, 0.75)]
        misplaced = [key for key in self._real_keys if key.rpartition(".")[2] == name]
        remote = [prefix + key for key in difflib.get_close_matches(name, siblings, 1, 0)]
        nearest = misspelt or misplaced or remote
        hint = f"The nearest real key is {nearest[0]}." if nearest else "Remove it."
        if "." in name and "overrides" in siblings:
            hint = "Changes to the config go under `overrides`."
        return f"Nothing reads the key {prefix}{name}. {hint}"

    def value(self, value: Any, kind: Any, key: str, has_ranges: bool) -> _Problems:
        arguments = get_args(kind)
        if get_origin(kind) in (Union, types.UnionType):
            fitting = [each for each in arguments if has_shape(value, each)]
            found = [list(self.value(value, each, key, has_ranges)) for each in fitting]
            yield from min(found, key=len) if found else [_mismatch(key, value, arguments)]
        elif not has_shape(value, kind):
            yield _mismatch(key, value, [kind])
        elif get_origin(kind) is Lazy:
            yield from self.value(value, arguments[0], key, has_ranges)
        elif is_built(kind):
            settings = {"type": value} if isinstance(value, str) else value
            yield from self._part(settings, kind, f"{key}." if key else "")
        elif isinstance(value, dict) and len(arguments) == 2:
            for name, item in value.items():
                yield from self.value(item, arguments[1], f"{key}.{name}", has_ranges)
        elif isinstance(value, list) and arguments:
            for index, item in enumerate(value):
                yield from self.value(item, item_kind(kind, index), f"{key}.{index}", has_ranges)
        elif has_ranges and type(value) in (int, float):
            yield from _out_of_range(key, value)

    def _part(self, settings: Config, base: Any, prefix: str) -> _Problems:
        """The settings of one object, whose `type` may choose its class."""
        if not Registrable._registry.get(base):
            yield from self._keys(settings, base, None, prefix)
            return
        settings = dict(settings)
        name = settings.pop("type", base.default_implementation)
        if "_pretrained" in settings:
            return
        if name is None:  # The part's owner may choose a type, so any of them will do.
            choices = [{**settings, "type": each} for each in base.list_available()]
            yield from min((list(self._part(each, base, prefix)) for each in choices), key=len)
            return
        try:
            kind, constructor = base.resolve_class_name(str(name))
        except ConfigurationError:
            (close,) = difflib.get_close_matches(str(name), base.list_available(), 1, cutoff=0)
            yield _BadValue(
                f"{prefix}type is {json.dumps(name)}, which is not registered. The nearest type is "
                f'"{close}". For a part of your own, add --include-package.'
            )
            return
        yield from self._keys(settings, kind, constructor, prefix)

    def _keys(
        self, settings: Config, kind: Any, constructor: Optional[str], prefix: str
    ) -> _Problems:
        keys = keys_of(kind, constructor)
        if keys is None:
            return
        if issubclass(kind, TrainModel):
            keys |= _COMMAND_KEYS
        if "run_inputs" in keys:  # Its keys stand at the top of the config.
            keys |= keys_of(keys.pop("run_inputs"), None) or {}
        siblings = [key for key in keys if dataclasses.is_dataclass(kind) or key not in _PROVIDED]
        self._real_keys += [prefix + name for name in siblings]
        is_known = kind.__module__.startswith(KNOWN_PACKAGES)
        for place, name, item in _entries(settings, prefix):
            if name in keys:
                yield from self.value(item, keys[name], place + name, is_known)
            elif is_known or not takes_any_key(kind, constructor):
                yield _UnreadKey(place, name, siblings)


def _entries(settings: Config, prefix: str) -> Iterator[tuple[str, str, Any]]:
    """Each key with its prefix and value. An optimiser's groups repeat its own keys."""
    yield from ((prefix, name, item) for name, item in settings.items())
    groups = settings.get("parameter_groups")
    for index, group in enumerate(groups if isinstance(groups, list) else ()):
        if isinstance(group, list) and len(group) == 2 and isinstance(group[1], dict):
            place = f"{prefix}parameter_groups.{index}.1."
            yield from ((place, *pair) for pair in group[1].items() if pair[0] != "requires_grad")


def _out_of_range(key: str, value: float) -> Iterator[_BadValue]:
    name = re.sub(r"(\.\d+)+$", "", key).rpartition(".")[2]
    for pattern, described, is_valid in _RANGES:
        if re.fullmatch(pattern, name):
            if not is_valid(value):
                yield _BadValue(f"{key} is {value}; it must be {described}.")
            return


def _mismatch(key: str, value: Any, kinds: Sequence[Any]) -> _BadValue:
    shapes = filter(None, map(shape_of, kinds))
    wanted = " or ".join(dict.fromkeys(shape.description for shape in shapes if shape.types))
    shown = json.dumps(value, ensure_ascii=False)
    hint = ""
    if re.fullmatch(r'"(true|false|[-\d.e]+)"', shown):
        hint = " Write it without quotes."
    elif re.fullmatch(r'"\d+,\d+"', shown):
        hint = " Write it with a decimal point, and without quotes."
    return _BadValue(f"{key or 'The config'} is {shown}; it must be {wanted}.{hint}")


def with_checked_overrides(config: dict[str, Any], text: str) -> dict[str, Any]:
    """A trained model's config, changed as `--overrides` asks."""
    overrides = read_overrides(text)
    config = apply_overrides(config, overrides, "--overrides")
    if overrides:
        changed = {"type", *(key.partition(".")[0] for key in overrides)}
        check_config({key: config[key] for key in changed & config.keys()})
    return config
