"""A sentence and its tags as text: in the input's own lines, or anew in each format."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import Any

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.conllu.lines import (
    DEPREL,
    HEAD,
    MISC,
    NAMED_FIELDS,
    declared_fields,
    fields_of,
)
from at_allennlp.formats.json.jsonl import STARTS
from at_allennlp.formats.json.spans import (
    ENTITY_COLUMNS,
    SPAN_KEYS,
    UTF_16,
    is_task,
    keys_with_spans,
)
from at_allennlp.formats.source import BOM
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.formats.tables.rows import (
    CSV_SEPARATORS,
    ColumnLayout,
    as_cell,
    csv_row,
    without_needed_quotes,
)
from at_allennlp.sentence import ARCS, Sentence, split_arc

TagsByColumn = Mapping[str, Sequence[str]]  # one sentence's
ScoredSpan = tuple[str, int, int, float | None]  # label, start, end, and a model's probability

_FIELDS = {**NAMED_FIELDS, "HEAD": HEAD, "DEPREL": DEPREL}
_NAMESPACE = "AT:"  # CoNLL-U Plus wants one for each column that is not among the ten.
_RESULT_KEYS = ("tags", "confidences", "spans", "n_best", "multiwords", STARTS)
# These may be about an object's earlier words and labels, and would contradict the new ones.
_LABEL_KEYS = {*SPAN_KEYS, *_RESULT_KEYS, "tokens", "offsets", "columns"}
# Legal in JSON strings, but line ends to str.splitlines and to some editors.
_LINE_SEPARATORS = re.compile("[\x85\u2028\u2029]")


def retag_conllu(sentence: Sentence, columns: TagsByColumn) -> str:
    """A CoNLL-U sentence's own lines, changed in these columns alone."""
    lines, columns = list(sentence.source_lines), _with_arcs_split(columns)
    last = max(_FIELDS.get(name, MISC) for name in columns)  # The later ones stay joined.
    table = [lines[row].split("\t", last + 1) for row in sentence.word_rows]
    _fill(table, columns)
    for row, line in zip(sentence.word_rows, map("\t".join, table)):
        lines[row] = line
    return "".join(lines)


def retag_conllu_plus(sentence: Sentence, headings: Sequence[str], columns: TagsByColumn) -> str:
    """Likewise for CoNLL-U Plus, which gains the columns that it lacks."""
    if index_of(ARCS, headings) is None:
        columns = _with_arcs_split(columns)
    lacking = [name for name in columns if index_of(name, headings) is None]
    added = [_NAMESPACE * (name not in _FIELDS) + name.upper() for name in lacking]
    indices = [index_of(name, [*headings, *added]) or 0 for name in columns]
    values = dict(zip(sentence.word_rows, zip(*columns.values()), strict=True))
    lines = []
    for row, line in enumerate(sentence.source_lines):
        content = line.rstrip("\r\n")
        fields = [content]
        if row in values or (content.strip() and not content.lstrip('" ').startswith("#")):
            fields = fields_of(line)[: len(headings)] + ["_"] * len(added)
            for index, value in zip(indices, values.get(row, ())):
                fields[index] = value
        elif added and declared_fields(content):
            fields = [" ".join([content.rstrip(), *added])]
        lines.append("\t".join(fields) + line[len(content) :])
    return "".join(lines)


def append_columns(sentence: Sentence, layout: ColumnLayout, columns: TagsByColumn) -> str:
    """A table's own lines, with the columns at their ends and named in each row of headings."""
    lines = list(sentence.source_lines)
    separator, in_quotes = layout.separator, layout.in_quotes
    if separator not in CSV_SEPARATORS:
        for tags in columns.values():
            _refuse(separator, tags, "this column file")
    else:
        for row, word in zip(sentence.word_rows, sentence.words):
            if word[0] != "'" and as_cell(word) != word:
                written = re.escape(word.replace('"', '""'))
                lines[row] = re.sub(f'(^|[{separator}]) *"?(?={written})', r"\g<0>'", lines[row])
    added = dict(zip(sentence.word_rows, zip(*columns.values()), strict=True))
    if layout.heading_row:
        names = tuple(f"predicted_{name}" for name in columns)
        for row in range(len(lines)):
            if row not in added and lines[row].lstrip(BOM).rstrip("\r\n") == layout.heading_row:
                added[row] = names
    for row, fields in added.items():
        content = lines[row].rstrip("\r\n")
        lines[row] = content + _ending(fields, separator, in_quotes) + lines[row][len(content) :]
    return "".join(lines)


@lru_cache(maxsize=1 << 12)
def _ending(fields: tuple[str, ...], separator: str, in_quotes: bool) -> str:
    """More fields for a row, quoted as its file's are."""
    if not in_quotes and separator not in CSV_SEPARATORS:
        return separator + separator.join(fields)
    return separator + csv_row(fields, separator, in_quotes).removesuffix("\n")


def as_conllu(sentence: Sentence, columns: TagsByColumn, number: int) -> str:
    """A new CoNLL-U sentence, in NFC. Offsets go to MISC, as TokenRange and SpaceAfter."""
    _refuse("\t\r\n", sentence.words, "CoNLL-U")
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
            joined = offsets[last][0] == end if last < len(offsets) else sentence.touches_next
            own[MISC] = f"{'SpaceAfter=No|' * joined}TokenRange={start}:{end}"
        text.append(form if joined else form + " ")
    _fill(table, _with_arcs_split(columns))
    lines = "".join("\t".join(fields) + "\n" for fields in rows)
    comments = f"# sent_id = {number}\n# text = {''.join(text).removesuffix(' ')}\n"
    return unicodedata.normalize("NFC", f"{_new_document(sentence)}{comments}{lines}\n")


def _new_document(sentence: Sentence) -> str:
    if not (sentence.document and sentence.starts_document):
        return ""
    name = (sentence.document.record or {}).get("id", sentence.line)
    return f"# newdoc id = {' '.join(str(name).split())}\n"


def _with_arcs_split(columns: TagsByColumn) -> TagsByColumn:
    if ARCS not in columns:
        return columns
    arcs = list(map(split_arc, columns[ARCS]))
    others = {name: tags for name, tags in columns.items() if name != ARCS}
    return {**others, "HEAD": [str(head) for head, _ in arcs], "DEPREL": [own for _, own in arcs]}


def _fill(table: Sequence[list[str]], columns: TagsByColumn) -> None:
    """Put each column in its field of CoNLL-U's rows, or else in MISC under its name."""
    for name, tags in columns.items():
        _refuse("\t\r\n", tags, "CoNLL-U")
        index = _FIELDS.get(name, MISC)
        if index == MISC:
            tags = [_with_entry(fields[MISC], name, tag) for fields, tag in zip(table, tags)]
        for fields, tag in zip(table, tags, strict=True):
            fields[index] = tag


def _with_entry(misc: str, name: str, value: str) -> str:
    content = misc.rstrip()
    kept = [each for each in content.split("|") if each.partition("=")[0] not in ("", "_", name)]
    # UD's escapes for what would end an entry.
    escaped = value.replace("\\", "\\\\").replace("|", "\\p")
    return "|".join([*kept, f"{name}={escaped}"]) + misc[len(content) :]


def as_columns(sentence: Sentence, columns: TagsByColumn) -> str:
    for values in (sentence.words, *columns.values()):
        _refuse("\t\r\n", values, "a column file")
    if '"' in "".join(sentence.words):
        for word in sentence.words:
            if without_needed_quotes(word) != word:
                raise InputError(
                    f"in a column file, the quotes of {quoted(word)} would be read as a "
                    "spreadsheet's. Use --output-format jsonl or conllu."
                )
    rows = [
        "\t".join(fields) + "\n" for fields in zip(sentence.words, *columns.values(), strict=True)
    ]
    return "".join(rows) + "\n"


def as_line(sentence: Sentence, columns: TagsByColumn) -> str:
    for values in (sentence.words, *columns.values()):
        _refuse(" \t\r\n", values, "a line of word/TAG pairs")
    return " ".join(map("/".join, zip(sentence.words, *columns.values(), strict=True))) + "\n"


def as_json(sentence: Sentence, result: dict[str, Any]) -> str:
    """The result, after whatever else the input's object held."""
    record: dict[str, Any] = {}
    for key, value in (sentence.record or {}).items():
        if (key in result or key == "offsets") and isinstance(value, (str, int)):
            record[f"input_{key}"] = value  # A table's own column, which is no earlier result.
        elif key not in _RESULT_KEYS:
            record[key] = value
    record.update(result)
    if (offsets := sentence.offsets) is not None:
        record["offsets"] = offsets
        for column in (result, *result.get("columns", {}).values()):
            for span in column.get("spans", ()):
                span["start_char"] = offsets[span["start"]][0]
                span["end_char"] = offsets[span["end"] - 1][1]
    if len(sentence.starts) > 1:
        record[STARTS] = sentence.starts
    if sentence.multiwords:
        record["multiwords"] = [token._asdict() for token in sentence.multiwords]
    return json_line(record)


def as_document(sentence: Sentence, columns: Mapping[str, Sequence[ScoredSpan]]) -> str:
    """`columns` has the spans by their column's name. An entity names that if there are several."""
    text, offsets = _text_of(sentence)
    entities = []
    for name, spans in columns.items():
        for label, first, last, probability in spans:
            start, end = offsets[first][0], offsets[last - 1][1]
            entity = {"start": start, "end": end, "text": text[start:end], "label": label}
            score = {} if probability is None else {"probability": probability}
            entities.append({**entity, **score, **({"column": name} if len(columns) > 1 else {})})
    entities.sort(key=itemgetter("start"))
    record = {**_other_data(sentence, "entities"), "text": text}
    if columns:
        record["entities"] = entities
    return json_line({**record, ENTITY_COLUMNS: list(columns)} if len(columns) > 1 else record)


def as_doccano(
    sentence: Sentence, spans: Sequence[ScoredSpan] | None, has_relations: bool
) -> dict[str, Any]:
    """`spans` is None for a text that is not annotated. doccano's editor counts UTF-16 units."""
    text, offsets = _text_of(sentence)
    has_relations = has_relations or "relations" in (sentence.record or {})
    keys = ["label", "entities"] if has_relations else ["label"]
    record = {**_other_data(sentence, *keys), "text": text}
    if spans is None:
        return record
    units = [0, *accumulate(len(character.encode("utf-16-le")) // 2 for character in text)]
    if units[-1] > len(text):
        record |= UTF_16
    found = [[units[offsets[i][0]], units[offsets[j - 1][1]], label] for label, i, j, _ in spans]
    if not has_relations:
        return {**record, "label": found}
    names = ("id", "start_offset", "end_offset", "label")
    entities = [dict(zip(names, [number, *span])) for number, span in enumerate(found)]
    return {**record, "entities": entities, "relations": []}


def as_task(sentence: Sentence, spans: Sequence[ScoredSpan] | None, key: str) -> dict[str, Any]:
    """`key` is `predictions` or `annotations`. The names are those of Label Studio's template."""
    text, offsets = _text_of(sentence)
    record = sentence.record or {}
    task: dict[str, Any] = (
        dict(record) if is_task(record) else {"data": {**_other_data(sentence), "text": text}}
    )
    if isinstance(task.get("predictions"), list):  # An export's bare ids cannot be imported.
        task["predictions"] = [each for each in task["predictions"] if isinstance(each, dict)]
    if spans is None:
        return task
    results = []
    for number, (label, first, last, probability) in enumerate(spans, 1):
        start, end = offsets[first][0], offsets[last - 1][1]
        value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        result = {"id": f"span{number}", "from_name": "label", "to_name": "text", "type": "labels"}
        score = {} if probability is None else {"score": probability}
        results.append({**result, "value": value, **score})
    return {**task, key: [{"result": results}]}


def _other_data(sentence: Sentence, *spans_keys: str) -> dict[str, Any]:
    """A field whose name the text or the spans need is kept under another."""
    record = sentence.record or {}
    if is_task(record):
        record = record["data"]
    stale = {*keys_with_spans(record), "relations", ENTITY_COLUMNS}
    for key in record.keys() & _LABEL_KEYS:
        value, lengths = record[key], (0, len(sentence.words))
        if isinstance(value, (list, dict)) and ("tokens" in record or len(value) in lengths):
            stale.add(key)
    text = _text_of(sentence)[0]
    return {
        f"input_{key}" if key in ("text", *spans_keys) and value != text else key: value
        for key, value in record.items()
        if key not in stale
    }


def _text_of(sentence: Sentence) -> tuple[str, list[tuple[int, int]]]:
    """The input's own text, or else the words with a space wherever they did not touch."""
    given = sentence.offsets
    if sentence.text is not None and given is not None:
        return sentence.text, given
    text, offsets = "", []
    for first, last, form in sentence.tokens():
        if first and not (given and given[first - 1][1] == given[first][0]):
            text += " "
        if given and last - first > 1 and " " not in form:
            shift = len(text) - given[first][0]
            offsets += [(start + shift, end + shift) for start, end in given[first:last]]
        else:
            offsets += [(len(text), len(text) + len(form))] * (last - first)
        text += form
    return text, offsets


def json_line(record: Mapping[str, Any]) -> str:
    text = json.dumps(record, ensure_ascii=False, default=str)  # Parquet also has dates.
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
