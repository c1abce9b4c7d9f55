"""Tagged sentences as text, in each output format."""

import json
import re
from collections.abc import Sequence
from typing import Any

from at_allennlp.formats.errors import InputError, quoted
from at_allennlp.formats.sentence import Sentence

OUTPUT_FORMATS = ("conllu", "columns", "jsonl", "lines")

_RESULT_KEYS = ("tags", "confidences", "spans", "n_best")
# Legal in JSON strings, but line ends to str.splitlines and to some editors.
_LINE_SEPARATORS = re.compile("[\x85\u2028\u2029]")


def retag_conllu(sentence: Sentence, tags: Sequence[str], tag_index: int) -> str:
    """A CoNLL-U sentence's own lines, changed in one column."""
    lines = list(sentence.source_lines)
    for row, tag in zip(sentence.word_rows, tags, strict=True):
        fields = lines[row].split("\t", tag_index + 1)
        fields[tag_index] = tag
        lines[row] = "\t".join(fields)
    return "".join(lines)


def append_column(sentence: Sentence, tags: Sequence[str]) -> str:
    """A column file's own lines, with the tags as a last column."""
    lines = list(sentence.source_lines)
    separator = sentence.separator
    for row, tag in zip(sentence.word_rows, tags, strict=True):
        line = lines[row]
        content = line.rstrip("\r\n")
        lines[row] = f"{content}{separator}{tag}{line[len(content) :]}"
    return "".join(lines)


def as_conllu(sentence: Sentence, tags: Sequence[str], tag_index: int, number: int) -> str:
    """A new CoNLL-U sentence. Offsets go to MISC, as TokenRange and SpaceAfter."""
    _refuse("\t\r\n", sentence.words, "CoNLL-U")
    offsets = sentence.offsets
    text = []
    rows = []
    for index, (word, tag) in enumerate(zip(sentence.words, tags, strict=True)):
        fields = [str(index + 1), word, *"_" * 8]
        fields[tag_index] = tag
        joined = False
        if offsets:
            start, end = offsets[index]
            joined = index + 1 < len(offsets) and offsets[index + 1][0] == end
            fields[-1] = f"{'SpaceAfter=No|' * joined}TokenRange={start}:{end}"
        text.append(word if joined else word + " ")
        rows.append("\t".join(fields) + "\n")
    return f"# sent_id = {number}\n# text = {''.join(text)[:-1]}\n{''.join(rows)}\n"


def as_columns(sentence: Sentence, tags: Sequence[str]) -> str:
    _refuse("\t\r\n", sentence.words, "a column file")
    rows = [f"{word}\t{tag}\n" for word, tag in zip(sentence.words, tags, strict=True)]
    return "".join(rows) + "\n"


def as_line(sentence: Sentence, tags: Sequence[str]) -> str:
    _refuse(" \t\r\n", [*sentence.words, *tags], "a line of word/TAG pairs")
    pairs = [f"{word}/{tag}" for word, tag in zip(sentence.words, tags, strict=True)]
    return " ".join(pairs) + "\n"


def as_json(sentence: Sentence, result: dict[str, Any]) -> str:
    """The result, after whatever else the input's object held."""
    record = {
        key: value for key, value in (sentence.record or {}).items() if key not in _RESULT_KEYS
    }
    record.update(result)
    if sentence.offsets is not None:
        record["offsets"] = sentence.offsets
    text = json.dumps(record, ensure_ascii=False)
    return _LINE_SEPARATORS.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _refuse(characters: str, words: Sequence[str], format_name: str) -> None:
    joined = "".join(words)
    for character in characters:
        if character in joined:
            word = next(word for word in words if character in word)
            raise InputError(
                f"{quoted(word)} holds {character!r}, which {format_name} cannot. "
                "Use --output-format jsonl."
            )
