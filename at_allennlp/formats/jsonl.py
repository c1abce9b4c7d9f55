"""JSON lines: an object a line, with `tokens` (and `tags`) or with a `sentence` to tokenise."""

import json
from collections.abc import Iterator
from typing import Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.sentence import UNKNOWN_TAG, Sentence, check_limits
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.text import tokenize

_SHAPES = 'Write one object a line: {"tokens": ["Owls", "hunt"]} or {"sentence": "Owls hunt"}.'


def read_jsonl(source: Source, language: str, tagged: bool) -> Iterator[Sentence]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    for number, line in enumerate(source.lines(), 1):
        content = line.lstrip(BOM).strip()
        if not content:
            continue
        try:
            record = decoder.decode(content)
        except InputError as error:
            raise source.error(number, str(error)) from None
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg}: character {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else "too deep or too large"
            )
            raise source.error(
                number, f"{quoted(content)} is not JSON ({cause}). {_SHAPES}"
            ) from None
        sentence = sentence_from_json(record, source.at(number), language, tagged)
        sentence.line = number
        yield sentence


def sentence_from_json(
    record: Any, where: str, language: str = "xx", tagged: bool = False
) -> Sentence:
    """The sentence in a decoded object. `tokens` wins over `sentence`."""
    if not isinstance(record, dict):
        raise InputError(f"{where}: this is not a JSON object. {_SHAPES}")
    offsets = None
    if record.get("tokens") is not None:
        words = record["tokens"]
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise InputError(f'{where}: "tokens" is not a list of strings. {_SHAPES}')
        if "" in words:
            raise InputError(f"{where}: token {words.index('') + 1} is empty. Remove it.")
        _check_unicode("".join(words), where)
    elif isinstance(record.get("sentence"), str):
        _check_unicode(record["sentence"], where)
        try:
            tokens = tokenize(record["sentence"], language)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        words = [word for word, _, _ in tokens]
        offsets = [(start, end) for _, start, end in tokens]
    else:
        raise InputError(f'{where}: there is no "tokens" list or "sentence" string. {_SHAPES}')
    check_limits(words, where)

    tags: Any = record.get("tags")
    if not is_tag_list(tags, len(words)):
        if tagged and (words or tags):
            raise InputError(
                f'{where}: "tags" must be a list with a string for each of the {len(words)} '
                "tokens. Write labels, not their numbers, and null for an unknown tag."
            )
        tags = [None] * len(words)
    tags = [None if tag == UNKNOWN_TAG else tag for tag in tags]
    return Sentence(words, tags, offsets=offsets, record=record)


def is_tag_list(value: Any, length: int) -> bool:
    if not isinstance(value, list) or len(value) != length:
        return False
    return all(tag is None or (isinstance(tag, str) and tag) for tag in value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise InputError("an object has the same key twice. Keep one of the two.")
    return record


def _check_unicode(text: str, where: str) -> None:
    try:
        text.encode("utf-8")
    except UnicodeEncodeError as error:
        raise InputError(
            f"{where}: {text[error.start]!r} is half of a character, as when an emoji is cut in "
            "two. Remove it."
        ) from None
