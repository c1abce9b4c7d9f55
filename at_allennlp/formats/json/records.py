"""Finding a JSON file's values, whether each has a line or is spread over several."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.source import BOM, Source, count_line_ends

SHAPES = 'Write one object a line: {"tokens": ["Owls", "hunt"]} or {"sentence": "Owls hunt"}.'
Record = tuple[int, str, Any]  # its line, its place as a message names it, and its value
_START = re.compile(r'\s*(\[\s*){0,2}("(\\.|[^"\\])*"\s*,\s*)?\{\s*"[^"\n]*"\s*:')
_SPREAD_OVER_LINES = re.compile(r"\s*(\[\s*[{[\]]|\{ *[\r\n])")
_BETWEEN = re.compile(rf"[\s,{BOM}]*")
_MOST_CHARACTERS = 100_000_000  # of an object. What we write for the longest text must fit.
_LONG_OBJECT = 100_000  # characters. Each further try at one reads on in proportion.


def is_json(source: Source) -> bool:
    return _START.match(_start_of(source)) is not None


def read_records(source: Source) -> Iterator[Record]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    if _SPREAD_OVER_LINES.match(_start_of(source)):
        return _spread_records(source, decoder)
    return _line_records(source, decoder)


def _start_of(source: Source) -> str:
    return "".join(islice(source.head.values(), 20))


def _line_records(source: Source, decoder: json.JSONDecoder) -> Iterator[Record]:
    for number, line in enumerate(source.lines(_MOST_CHARACTERS), 1):
        content = line.lstrip(BOM).strip()
        if not content:
            continue
        try:
            record = decoder.decode(content)
        except (ValueError, RecursionError) as error:
            raise _not_json(source, number, content, error, SHAPES) from None
        yield number, source.at(number), record


def _spread_records(source: Source, decoder: json.JSONDecoder) -> Iterator[Record]:
    """An array is decoded item by item, so that memory does not grow with the file."""
    blocks = source.blocks()
    text, position = "", 0
    line, count = 1, 0
    in_array = False
    while True:
        start = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
        line += count_line_ends(text[position:start])
        position = start
        if text.startswith("]" if in_array else "[", position):
            in_array, position = not in_array, position + 1
            continue
        try:
            record, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            may_go_on = isinstance(error, json.JSONDecodeError)
            if (
                may_go_on
                and len(text) - start < _MOST_CHARACTERS
                and (block := "".join(islice(blocks, 1 + (len(text) - start) // _LONG_OBJECT)))
            ):
                text, position = text[start:] + block, 0
                continue
            if start == len(text) and not in_array:
                return
            stop = max(start, getattr(error, "pos", start))
            line += count_line_ends(text[start:stop])
            remedy = "Mend it, or export the file again if it was cut short."
            raise _not_json(source, line, text[stop : stop + 61], error, remedy) from None
        count += 1
        yield line, f"{source.at(line)}, object {count}", record
        line += count_line_ends(text[start:position])


def _not_json(source: Source, line: int, content: str, error: Exception, remedy: str) -> InputError:
    if isinstance(error, InputError):
        return source.error(line, str(error))
    cause = "too deep or too large"
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg}: character {error.colno}" if remedy == SHAPES else error.msg
    what = f"{quoted(content)} is not JSON" if content.strip() else "the JSON ends too early"
    return source.error(line, f"{what} ({cause}). {remedy}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise InputError("an object has the same key twice. Keep one of the two.")
    return record
