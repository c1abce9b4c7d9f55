"""The keys and shapes of value that a constructor takes, as AllenNLP reads its signature."""

import collections.abc
import dataclasses
import inspect
from pathlib import Path
from typing import Any, NamedTuple, Optional, get_args, get_origin

import torch
from allennlp.common import FromParams, Lazy
from allennlp.common.from_params import infer_constructor_params

KNOWN_PACKAGES = ("allennlp.", "at_allennlp.")


class Shape(NamedTuple):
    """The JSON values that an annotation takes."""

    description: str
    types: tuple[type, ...]


_OBJECT, _LIST, _STRING = (
    Shape("an object", (dict,)),
    Shape("a list", (list,)),
    Shape("a string", (str,)),
)
_PART = Shape("an object", (dict, str))  # A string stands for {"type": string}.
_SHAPES: dict[Any, Shape] = {
    type(None): Shape("null", (type(None),)),
    bool: Shape("true or false", (bool,)),
    int: Shape("a whole number", (int,)),
    float: Shape("a number", (int, float)),
    str: _STRING,
    Path: _STRING,
    Lazy: _PART,
    torch.device: Shape("", ()),  # No config can spell one.
    **dict.fromkeys([dict, collections.abc.Mapping], _OBJECT),
    **dict.fromkeys([list, tuple, set, collections.abc.Sequence, collections.abc.Iterable], _LIST),
}


def is_built(kind: Any) -> bool:
    """Whether an annotation is a class that is made from an object of settings."""
    is_class = inspect.isclass(kind) and get_origin(kind) is None
    return is_class and (issubclass(kind, FromParams) or dataclasses.is_dataclass(kind))


def shape_of(kind: Any) -> Optional[Shape]:
    """None for an annotation that takes any value."""
    if is_built(kind):
        return _PART if issubclass(kind, FromParams) else _OBJECT
    if _is_fixed_tuple(kind):
        return Shape(f"a list of {len(get_args(kind))}", (list,))
    return _SHAPES.get(get_origin(kind) or kind)


def has_shape(value: Any, kind: Any) -> bool:
    if kind is bool and value in (0, 1):
        return True
    if _is_fixed_tuple(kind):
        return isinstance(value, list) and len(value) == len(get_args(kind))
    shape = shape_of(kind)
    # AllenNLP reads the string "None" as null.
    return shape is None or type(None if value == "None" else value) in shape.types


def item_kind(kind: Any, index: int) -> Any:
    """The annotation of one item of a list or a tuple."""
    return get_args(kind)[index if _is_fixed_tuple(kind) else 0]


def keys_of(kind: Any, constructor: Optional[str]) -> Optional[dict[str, Any]]:
    """Each key's annotation. None for a class that reads its settings in a way of its own."""
    if not inspect.isclass(kind):
        return None
    reader = getattr(kind, "from_params", FromParams.from_params)
    is_usual = getattr(reader, "__func__", None) is FromParams.from_params.__func__
    if not is_usual and not reader.__module__.startswith("at_allennlp."):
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


def takes_any_key(kind: type, constructor: Optional[str]) -> bool:
    parameters = inspect.signature(getattr(kind, constructor or "__init__")).parameters
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _is_fixed_tuple(kind: Any) -> bool:
    return get_origin(kind) is tuple and bool(get_args(kind)) and ... not in get_args(kind)


def _may_be_null(parameter: inspect.Parameter) -> bool:
    if isinstance(parameter.annotation, str):
        return False
    return parameter.default is None or parameter.annotation is bool
