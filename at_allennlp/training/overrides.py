"""Reading a config, and changing it as `-o` asks."""

import difflib
import json
from pathlib import Path
from typing import Any, Union

from allennlp.common import Params, file_utils
from allennlp.common.params import parse_overrides, with_overrides

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, writing_under

Config = dict[str, Any]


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
