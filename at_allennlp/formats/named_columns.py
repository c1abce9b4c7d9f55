"""Reading several columns of a file at once, each under a name."""

from collections.abc import Iterator, Mapping, Sequence

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import NAMED_FIELDS
from at_allennlp.formats.json.jsonl import tags_from_json
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.headings import index_of, listed
from at_allennlp.sentence import UNKNOWN_TAG, Sentence

# Fields, keys or headings by their names; or names of one's own, each with a number from 1.
ColumnChoice = Sequence[str] | Mapping[str, int]


def column_names(choice: ColumnChoice) -> list[str]:
    """Numbered columns come in the file's order, since Jsonnet sorts an object's keys."""
    return sorted(choice, key=choice.__getitem__) if isinstance(choice, Mapping) else list(choice)


def from_conllu(
    sentences: Iterator[Sentence], source: Source, choice: ColumnChoice, headings: Sequence[str]
) -> Iterator[Sentence]:
    """`headings` are those of CoNLL-U Plus."""
    if headings:
        indices = indices_of(choice, headings, source)
    else:
        indices = {name: _conllu_index(name, choice, source) for name in column_names(choice)}
    for sentence in sentences:
        rows = [sentence.source_lines[row].split("\t") for row in sentence.word_rows]
        yield _with_fields(sentence, rows, indices, source)


def from_columns(
    sentences: Iterator[Sentence], source: Source, indices: Mapping[str, int]
) -> Iterator[Sentence]:
    for sentence in sentences:
        yield _with_fields(sentence, sentence.fields, indices, source)


def indices_of(choice: ColumnChoice, headings: Sequence[str], source: Source) -> dict[str, int]:
    """Each column's place from 0, by its number or else by its heading."""
    if isinstance(choice, Mapping):
        return {name: choice[name] - 1 for name in column_names(choice)}
    indices = {}
    for name in choice:
        if (index := index_of(name, headings)) is None:
            known = f" (it has {listed(headings)})" if headings else ""
            raise InputError(
                f"{source.name} has no heading {name!r}{known}, so `columns` must give each "
                'name\'s number, as in {"pos": 2, "ner": 4}.'
            )
        indices[name] = index
    return indices


def from_jsonl(
    sentences: Iterator[Sentence],
    source: Source,
    choice: ColumnChoice,
    label_names: Sequence[str] | None = None,
) -> Iterator[Sentence]:
    """A column is a key of the object, or an entry of its `columns` as `tag` writes them.

    The first may also be under `tags`.
    """
    names = column_names(choice)
    for sentence in sentences:
        record, count = sentence.record or {}, len(sentence.words)
        written = record.get("columns")
        for name in names:
            entry = written.get(name) if isinstance(written, dict) else None
            values = entry.get("tags") if isinstance(entry, dict) else record.get(name)
            if values is None:
                values = sentence.tags if name == names[0] else [None] * count
            try:
                own_names = label_names if name == names[0] else None
                sentence.columns[name] = tags_from_json(values, count, name, own_names)
            except InputError as error:
                remedy = "" if name == names[0] else " Only the first column can hold numbers."
                raise source.error(sentence.line, f"{error}{remedy}") from None
        sentence.tags = sentence.columns[names[0]]
        yield sentence


def _conllu_index(name: str, choice: ColumnChoice, source: Source) -> int:
    if name in NAMED_FIELDS:
        return NAMED_FIELDS[name]
    if isinstance(choice, Mapping) and choice[name] <= 10:
        return choice[name] - 1
    raise InputError(
        f"{source.name}: CoNLL-U has no column {name!r}. Choose among {', '.join(NAMED_FIELDS)}."
    )


def _with_fields(
    sentence: Sentence, rows: Sequence[list[str]], indices: Mapping[str, int], source: Source
) -> Sentence:
    for name, index in indices.items():
        values = ["".join(fields[index : index + 1]).strip(" \r\n") for fields in rows]
        if "" in values:
            raise source.error(
                sentence.line_of(values.index("")),
                f"the column {name} is empty. Write _ for a value that is not known.",
            )
        sentence.columns[name] = [None if value == UNKNOWN_TAG else value for value in values]
    sentence.tags = next(iter(sentence.columns.values()))
    return sentence
