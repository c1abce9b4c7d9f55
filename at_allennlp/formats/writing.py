"""Tagged sentences as text, in each output format."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Optional

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.conllu.lines import NAMED_FIELDS, declared_fields
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.formats.tables.rows import CSV_SEPARATORS
from at_allennlp.sentence import TAGS, Sentence

SPAN_FORMATS = ("doccano", "label-studio")
JSON_FORMATS = ("jsonl", *SPAN_FORMATS)
OUTPUT_FORMATS = ("conllu", "columns", "jsonl", "lines", *SPAN_FORMATS)
PAGE = "html"
MODEL_OUTPUT_FORMATS = (*OUTPUT_FORMATS, PAGE)

Columns = Mapping[str, Sequence[str]]  # one sentence's, by name

_MISC = 9
_RESULT_KEYS = ("tags", "confidences", "spans", "n_best", "multiwords")
# Legal in JSON strings, but line ends to str.splitlines and to some editors.
_LINE_SEPARATORS = re.compile("[\x85\u2028\u2029]")


def retag_conllu(
    sentence: Sentence, tags: Sequence[str], tag_index: int, columns: Optional[Columns] = None
) -> str:
    """A CoNLL-U sentence's own lines, changed in the model's columns alone."""
    lines = list(sentence.source_lines)
    columns = columns or {TAGS: tags}
    last = max(_field_of(name, tag_index) for name in columns)  # The later ones stay as they are.
    table = [lines[row].split("\t", last + 1) for row in sentence.word_rows]
    _fill(table, columns, tag_index)
    for row, fields in zip(sentence.word_rows, table):
        lines[row] = "\t".join(fields)
    return "".join(lines)


def retag_conllu_plus(sentence: Sentence, headings: Sequence[str], columns: Columns) -> str:
    """Likewise for CoNLL-U Plus, which gains the columns that it lacks."""
    added = [name.upper() for name in columns if index_of(name, headings) is None]
    indices = [index_of(name, [*headings, *added]) or 0 for name in columns]
    values = dict(zip(sentence.word_rows, zip(*columns.values()), strict=True))
    lines = []
    for row, line in enumerate(sentence.source_lines):
        content = line.rstrip("\r\n")
        fields = [content]
        if row in values or (content.strip() and not content.lstrip('" ').startswith("#")):
            fields = content.split("\t")[: len(headings)] + ["_"] * len(added)
            for index, value in zip(indices, values.get(row, ())):
                fields[index] = value
        elif added and declared_fields(content):
            fields = [" ".join([content.rstrip(), *added])]
        lines.append("\t".join(fields) + line[len(content) :])
    return "".join(lines)


def append_column(
    sentence: Sentence, tags: Sequence[str], *others: Sequence[str], in_quotes: bool = False
) -> str:
    """A column file's own lines, with the model's columns at their ends."""
    lines = list(sentence.source_lines)
    separator = sentence.separator
    if separator not in CSV_SEPARATORS:
        for values in (tags, *others):
            _refuse(separator, values, "this column file")
    for row, *fields in zip(sentence.word_rows, tags, *others, strict=True):
        lines[row] = with_fields(lines[row], fields, separator, in_quotes)
    return "".join(lines)


def with_fields(line: str, fields: Sequence[str], separator: str, in_quotes: bool) -> str:
    """A row with more fields at its end, quoted as its file's are."""
    content = line.rstrip("\r\n")
    if in_quotes or separator in CSV_SEPARATORS:
        added = io.StringIO()
        csv.writer(
            added,
            delimiter=separator,
            quoting=csv.QUOTE_ALL if in_quotes else csv.QUOTE_MINIMAL,
            lineterminator="",
        ).writerow(fields)
        fields = [added.getvalue()]
    return separator.join([content, *fields]) + line[len(content) :]


def as_conllu(
    sentence: Sentence,
    tags: Sequence[str],
    tag_index: int,
    number: int,
    columns: Optional[Columns] = None,
) -> str:
    """A new CoNLL-U sentence. Offsets go to MISC, as TokenRange and SpaceAfter."""
    check_for_conllu(sentence.words)
    table = [[str(index), word, *"_" * 8] for index, word in enumerate(sentence.words, 1)]
    offsets = sentence.offsets
    text, rows = [], []
    for first, last, form in sentence.tokens():
        if last - first > 1:
            rows.append([f"{first + 1}-{last}", form, *"_" * 8])
        own = rows[-1] if last - first > 1 else table[first]
        rows += table[first:last]
        joined = False
        if offsets:
            start, end = offsets[first][0], offsets[last - 1][1]
            joined = last < len(offsets) and offsets[last][0] == end
            own[_MISC] = f"{'SpaceAfter=No|' * joined}TokenRange={start}:{end}"
        text.append(form if joined else form + " ")
    _fill(table, columns or {TAGS: tags}, tag_index)
    lines = "".join("\t".join(fields) + "\n" for fields in rows)
    return f"# sent_id = {number}\n# text = {''.join(text)[:-1]}\n{lines}\n"


def check_for_conllu(values: Sequence[str]) -> None:
    _refuse("\t\r\n", values, "CoNLL-U")


def _field_of(column: str, tag_index: int) -> int:
    return tag_index if column == TAGS else NAMED_FIELDS.get(column, _MISC)


def _fill(table: list[list[str]], columns: Columns, tag_index: int) -> None:
    """Put each column in its field of CoNLL-U's rows, or else in MISC under its name."""
    for name, tags in columns.items():
        check_for_conllu(tags)
        index = _field_of(name, tag_index)
        if index == _MISC:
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
    for values in (sentence.words, tags, *others):
        _refuse("\t\r\n", values, "a column file")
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
    if sentence.multiwords:
        record["multiwords"] = [token._asdict() for token in sentence.multiwords]
    return json_line(record)


def json_line(record: Mapping[str, Any]) -> str:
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
