"""CoNLL-U. Lines are kept verbatim, so that a file can be written back byte for byte."""

import re
from collections.abc import Collection, Iterator, Sequence

from conllu.parser import DEFAULT_FIELDS

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.tables.rows import is_in_quotes, without_needed_quotes
from at_allennlp.sentence import MAX_SENTENCE_WORDS, UNKNOWN_TAG, Sentence, check_limits

# With CONJ, which UD 1 had for CCONJ.
UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)
WIDTH = len(DEFAULT_FIELDS)
FORM, _HEAD = DEFAULT_FIELDS.index("form"), DEFAULT_FIELDS.index("head")
_DECLARATION = re.compile(r"# ?global\.columns ?=(.*)")
TAG_FIELDS = {name: DEFAULT_FIELDS.index(name) for name in ("upos", "xpos")}
NAMED_FIELDS = {name: DEFAULT_FIELDS.index(name) for name in (*TAG_FIELDS, "feats", "lemma")}
RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_NEXT_IDS = tuple(map(str, range(1, MAX_SENTENCE_WORDS + 2)))
_MAX_LINES = 10 * MAX_SENTENCE_WORDS


def tag_field(tag_column: int | str | None) -> int:
    """The index of the tag among a line's fields."""
    name = "upos" if tag_column is None else str(tag_column).lower()
    for known, index in TAG_FIELDS.items():
        if name in (known, str(index + 1)):
            return index
    raise InputError(
        f"A CoNLL-U file's tag column is upos or xpos, not {tag_column!r}. Set --tag-column "
        "(`tag_column` in a config) to one of them."
    )


def field_for_labels(labels: Collection[str]) -> str:
    """UPOS if most of the labels belong there, and else XPOS."""
    return "upos" if len(UNIVERSAL_TAGS.intersection(labels)) > len(labels) / 2 else "xpos"


def looks_like_conllu(source: Source) -> bool:
    """Whether the first row has ten fields, numbers its word, and has a place for a head."""
    rows = (line.split("\t") for line in source.head() if line.strip() and line[0] != "#")
    first = next(rows, [])
    if len(first) != WIDTH or first[0].partition("-")[0] != "1":
        return False
    return first[_HEAD] == UNKNOWN_TAG or first[_HEAD].isdecimal()


def declared_fields(line: str) -> list[str] | None:
    """The names in a `global.columns` line, which makes a file CoNLL-U Plus."""
    match = _DECLARATION.match(line)
    return match[1].split() if match else None


def read_conllu(source: Source, tag_column: int | str | None, tagged: bool) -> Iterator[Sentence]:
    """Every line of the file, in sentences; those that hold no word carry stray lines."""
    return read_fields(source, DEFAULT_FIELDS, FORM, tag_field(tag_column), tagged)


def read_fields(
    source: Source, names: Sequence[str], word_index: int, tag_index: int | None, tagged: bool
) -> Iterator[Sentence]:
    """`read_conllu` for any fields. `names` are in lower case."""
    width = len(names)
    is_numbered_first = names[0] == "id"
    words: list[str] = []
    tags: list[str] = []
    rows: list[int] = []
    lines: list[str] = []
    first = source.first_line  # The number of lines[0].

    def finish() -> Sentence:
        sentence = Sentence(words, [], first + (rows[0] if rows else 0), lines, rows)
        check_limits(words, source.at(sentence.line))
        known_words, known_tags = words, tags
        joined = "".join(words + tags)
        if " " in joined or '"' in joined:
            known_words = [without_needed_quotes(word.strip(" ") or word) for word in words]
            known_tags = [without_needed_quotes(tag.strip(" ")) for tag in tags]
        if "" in words or (tagged and "" in known_tags):
            position = words.index("") if "" in words else known_tags.index("")
            raise source.error(
                first + rows[position],
                f"the {'word' if '' in words else 'tag'} is empty. CoNLL-U writes _ for a "
                "value that is not known.",
            )
        sentence.words = known_words
        sentence.fields = [lines[row].split("\t") for row in rows]
        sentence.tags = [tag if tag and tag != UNKNOWN_TAG else None for tag in known_tags]
        return sentence

    for line in source.lines():
        fields = line.rstrip("\r\n").split("\t")
        is_next = is_numbered_first and len(fields) == width and fields[0] == _NEXT_IDS[len(words)]
        if is_next or _is_word(line, names, words, source, first + len(lines)):
            words.append(fields[word_index])
            tags.append(UNKNOWN_TAG if tag_index is None else fields[tag_index])
            rows.append(len(lines))
            lines.append(line)
            if len(words) > MAX_SENTENCE_WORDS:
                finish()  # It refuses.
            continue
        lines.append(line)
        if not line.lstrip(BOM).strip() or (not words and len(lines) > _MAX_LINES):
            yield finish()
            first += len(lines)
            words, tags, rows, lines = [], [], [], []
        elif len(lines) > 2 * _MAX_LINES:
            raise source.error(first, "the sentence never ends. End it with a blank line.")
    if lines:
        yield finish()


def _is_word(
    line: str, names: Sequence[str], words: list[str], source: Source, number: int
) -> bool:
    """Judge a line that is not plainly the next word."""
    content = line.lstrip(BOM + " ").rstrip()  # Files joined by `cat` keep their marks.
    if not content:
        return False
    fields = content.split("\t")
    is_word_first = names[0] != "id" and len(fields) == len(names) > 1
    if content.startswith(("#", '"# ')) and not is_word_first:
        declared = declared_fields(content.lower())
        if declared is not None and declared != list(names):
            raise source.error(
                number,
                "CoNLL-U Plus names its columns once, on its first line. Move this line there, or "
                "split the file here.",
            )
        return False
    if len(fields) != len(names) and line.count("\t") != len(names) - 1:
        raise source.error(
            number,
            f"this CoNLL-U has {len(names)} fields separated by tabs, but {quoted(content)} has "
            f"{len(fields)}. Mend the line, or name the file's format with --format.",
        )
    if "id" not in names:
        return True
    word_id = line.lstrip(BOM).split("\t")[names.index("id")].strip()
    if RANGE_OR_EMPTY_NODE.fullmatch(word_id):
        return False
    if word_id != str(len(words) + 1):
        remedy = "Put a blank line between sentences" if word_id == "1" else "Mend the numbering"
        if not words:
            remedy = "Remove any blank line inside the sentence, or mend the numbering"
        if is_in_quotes(word_id):
            remedy = "Save the file without quotes around its fields"
        raise source.error(
            number, f"word {len(words) + 1} should come next, not {quoted(word_id)}. {remedy}."
        )
    return True
