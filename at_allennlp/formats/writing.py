"""Tagged sentences as text, in each output format."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Optional

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.conllu import NAMED_FIELDS
from at_allennlp.formats.sentence import TAGS, Sentence

OUTPUT_FORMATS = ("conllu", "columns", "jsonl", "lines")

Columns = Mapping[str, Sequence[str]]  # one sentence's, by name

_MISC = 9
_RESULT_KEYS = ("tags", "confidences", "spans", "n_best")
# Legal in JSON strings, but line ends to str.splitlines and to some editors.
_LINE_SEPARATORS = re.compile("[\x85\u2028\u2029]")


def retag_conllu(
    sentence: Sentence, tags: Sequence[str], tag_index: int, columns: Optional[Columns] = None
) -> str:
    """A CoNLL-U sentence's own lines, changed in the model's columns alone."""
    lines = list(sentence.source_lines)
    table = [lines[row].split("\t") for row in sentence.word_rows]
    _fill(table, columns or {TAGS: tags}, tag_index)
    for row, fields in zip(sentence.word_rows, table):
        lines[row] = "\t".join(fields)
    return "".join(lines)


def append_column(sentence: Sentence, tags: Sequence[str], *others: Sequence[str]) -> str:
    """A column file's own lines, with the model's columns at their ends."""
    lines = list(sentence.source_lines)
    separator = sentence.separator
    for values in others:
        _refuse(separator, values, "this column file")
    for row, *fields in zip(sentence.word_rows, tags, *others, strict=True):
        line = lines[row]
        content = line.rstrip("\r\n")
        lines[row] = separator.join([content, *fields]) + line[len(content) :]
    return "".join(lines)


def as_conllu(
    sentence: Sentence,
    tags: Sequence[str],
    tag_index: int,
    number: int,
    columns: Optional[Columns] = None,
) -> str:
    """A new CoNLL-U sentence. Offsets go to MISC, as TokenRange and SpaceAfter."""
    _refuse("\t\r\n", sentence.words, "CoNLL-U")
    offsets = sentence.offsets
    text = []
    table = []
    for index, word in enumerate(sentence.words):
        fields = [str(index + 1), word, *"_" * 8]
        joined = False
        if offsets:
            start, end = offsets[index]
            joined = index + 1 < len(offsets) and offsets[index + 1][0] == end
            fields[_MISC] = f"{'SpaceAfter=No|' * joined}TokenRange={start}:{end}"
        text.append(word if joined else word + " ")
        table.append(fields)
    _fill(table, columns or {TAGS: tags}, tag_index)
    rows = "".join("\t".join(fields) + "\n" for fields in table)
    return f"# sent_id = {number}\n# text = {''.join(text)[:-1]}\n{rows}\n"


def _fill(table: list[list[str]], columns: Columns, tag_index: int) -> None:
    """Put each column in its field of CoNLL-U's rows, or else in MISC under its name."""
    for name, tags in columns.items():
        index = tag_index if name == TAGS else NAMED_FIELDS.get(name)
        if index is None:
            index = _MISC
            tags = [_with_entry(fields[_MISC], name, tag) for fields, tag in zip(table, tags)]
        for fields, tag in zip(table, tags, strict=True):
            fields[index] = tag


def _with_entry(misc: str, name: str, value: str) -> str:
    content = misc.rstrip()
    kept = [each for each in content.split("|") if each.partition("=")[0] not in ("", "_", name)]
    # UD's escapes for what would end an entry.
    escaped = value.replace("\\", "\\\\").replace("|", "\\p")
    return "|".join([*kept, f"{name}={escaped}"]) + misc[len(content) :]


def as_columns(sentence: Sentence, tags: Sequence[str], *others: Sequence[str]) -> str:
    _refuse("\t\r\n", sentence.words, "a column file")
    rows = ["\t".join(fields) + "\n" for fields in zip(sentence.words, tags, *others, strict=True)]
    return "".join(rows) + "\n"


def as_line(sentence: Sentence, tags: Sequence[str], *others: Sequence[str]) -> str:
    for values in (sentence.words, tags, *others):
        _refuse(" \t\r\n", values, "a line of word/TAG pairs")
    return " ".join(map("/".join, zip(sentence.words, tags, *others, strict=True))) + "\n"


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
