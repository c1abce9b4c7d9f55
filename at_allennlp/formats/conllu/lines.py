"""CoNLL-U and CoNLL-U Plus. Lines are kept, so that a file can be written back byte for byte."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from conllu.parser import DEFAULT_FIELDS

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.options import ColumnName, Reading, ReadOptions, TagUse
from at_allennlp.formats.source import BOM, Source
from at_allennlp.formats.tables.headings import column_index, index_of, listed, named_indices
from at_allennlp.formats.tables.rows import is_in_quotes, without_needed_quotes
from at_allennlp.sentence import (
    ARCS,
    MAX_SENTENCE_WORDS,
    MAX_STRAY_LINES,
    TAGS,
    UNKNOWN_TAG,
    Sentence,
    check_limits,
    known_tags,
)

# With CONJ, which UD 1 had for CCONJ.
UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()
)
WIDTH = len(DEFAULT_FIELDS)
FORM, HEAD, DEPREL, MISC = map(DEFAULT_FIELDS.index, ("form", "head", "deprel", "misc"))
_DECLARATION = re.compile(r"# ?global\.columns ?=(.*)")
TAG_FIELDS = {name: DEFAULT_FIELDS.index(name) for name in ("upos", "xpos")}
NAMED_FIELDS = {name: DEFAULT_FIELDS.index(name) for name in (*TAG_FIELDS, "feats", "lemma")}
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_IDS = [str(number) for number in range(1, MAX_SENTENCE_WORDS + 2)]
_MAX_LINES = 20 * MAX_SENTENCE_WORDS

_Place = int | str | tuple[int, int]  # a field's index, a key of MISC, or HEAD's and DEPREL's


def field_for_labels(labels: Collection[str]) -> str:
    """UPOS if most of the labels belong there, and else XPOS."""
    return "upos" if len(UNIVERSAL_TAGS.intersection(labels)) > len(labels) / 2 else "xpos"


def fields_of(line: str) -> list[str]:
    return line.lstrip(BOM).rstrip("\r\n").split("\t")


def column_of(sentence: Sentence, index: int) -> list[str]:
    """Each word's field, as it is written. To split on demand is quicker than to keep each row."""
    lines = sentence.source_lines
    return [lines[row].split("\t", index + 1)[index] for row in sentence.word_rows]


def declared_fields(line: str) -> list[str] | None:
    """The names in a `global.columns` line, which makes a file CoNLL-U Plus."""
    match = _DECLARATION.match(line)
    return match[1].split() if match else None


def is_conllu_plus(source: Source) -> bool:
    return bool(declared_fields(source.first_line))


def looks_like_conllu(source: Source) -> bool:
    """Whether the first row has ten fields, numbers its word, and has a place for a head."""
    first = next(_first_rows(source), [])
    if len(first) != WIDTH or first[0].partition("-")[0] != "1":
        return False
    return first[HEAD] == UNKNOWN_TAG or first[HEAD].isdecimal()


def open_conllu(source: Source, options: ReadOptions) -> Reading:
    """Plain CoNLL-U, unless the file declares its columns."""
    headings = declared_fields(source.first_line) or []
    names = [heading.lower() for heading in headings or DEFAULT_FIELDS]
    try:
        word = _word_index(headings, options)
        places = _places(source, headings, options)
    except InputError as error:
        raise source.error(1, str(error)) from None
    sentences = _read_rows(source, names, word)
    reading = Reading(source, "conllu", sentences, headings=headings)
    place = next(iter(places.values()), "upos")
    reading.tag_field = names[place] if isinstance(place, int) else str(place)
    if options.tag_use is TagUse.UNWANTED:
        return reading
    if places:
        reading.sentences = (_with_tags(each, places, source, options) for each in sentences)
    elif not headings:
        reading.sentences = _with_upos_or_xpos(sentences, reading, options)
    return reading


def _first_rows(source: Source) -> Iterator[list[str]]:
    return (fields_of(line) for line in source.head.values() if line[0] != "#")


def _word_index(headings: list[str], options: ReadOptions) -> int:
    if headings:
        return _index_among(headings, options.word_column or "FORM", "word_column")
    if str(options.word_column or 2).lower() not in ("2", "form"):
        raise InputError(
            f"conllu has no choice of word column. Drop {setting('word_column')}, or use --format "
            "columns."
        )
    return FORM


def _index_among(headings: list[str], choice: ColumnName, name: str) -> int:
    index = column_index(choice, headings, name) or 0
    if index >= len(headings):
        raise InputError(
            f"the file has {len(headings)} columns. Choose among {listed(headings)} with "
            f"{setting(name)}."
        )
    return index


def _places(source: Source, headings: list[str], options: ReadOptions) -> Mapping[str, _Place]:
    """Where each column is. Empty if the file has no tags, or must itself show where they are."""
    if options.columns and headings:
        return _declared_places(headings, options)
    if options.columns:
        return {name: _named_place(name, source, options) for name in options.column_names}
    if options.tag_column is None:
        return _usual_place(headings, options) if headings else {}
    if headings:
        return {TAGS: _index_among(headings, options.tag_column, "tag_column")}
    chosen = str(options.tag_column)
    for name, index in TAG_FIELDS.items():
        if chosen.lower() in (name, str(index + 1)):
            return {TAGS: index}
    if _is_misc_key(chosen, source):
        return {TAGS: chosen}
    raise InputError(
        f"a CoNLL-U file's tag column is upos or xpos, or a key of its MISC, not "
        f"{options.tag_column!r}. Set {setting('tag_column')} to one of them."
    )


def _declared_places(headings: list[str], options: ReadOptions) -> Mapping[str, _Place]:
    names = options.column_names
    head, relation = index_of("head", headings), index_of("deprel", headings)
    if ARCS not in names or head is None or relation is None or isinstance(options.columns, dict):
        return named_indices(options, headings)
    present = ["head" if name == ARCS else name for name in names]
    found = named_indices(replace(options, columns=present), headings)
    return {name: found.get(name, (head, relation)) for name in names}


def _named_place(name: str, source: Source, options: ReadOptions) -> _Place:
    if name == ARCS:
        return HEAD, DEPREL
    if name in NAMED_FIELDS:
        return NAMED_FIELDS[name]
    if _is_misc_key(name, source):
        return name
    if isinstance(options.columns, dict) and options.columns[name] <= WIDTH:
        return options.columns[name] - 1
    raise InputError(
        f"CoNLL-U has no column {name!r}. Choose among {', '.join(NAMED_FIELDS)}, and {ARCS} for "
        "HEAD and DEPREL."
    )


def _usual_place(headings: list[str], options: ReadOptions) -> dict[str, int]:
    """In CoNLL-U Plus: UPOS, or else the one other column that could hold tags."""
    if (upos := index_of("upos", headings)) is not None:
        return {TAGS: upos}
    other_fields = set(DEFAULT_FIELDS) - set(TAG_FIELDS)
    candidates = [name for name in headings if name.lower() not in other_fields]
    if len(candidates) == 1:
        return {TAGS: headings.index(candidates[0])}
    if options.needs_tags or (candidates and options.keeps_tags):
        raise InputError(
            f"this CoNLL-U Plus has no UPOS. Say which of {listed(candidates or headings)} holds "
            f"the tags, with {setting('tag_column')}."
        )
    return {}


def _is_misc_key(key: str, source: Source) -> bool:
    rows = (fields for fields in _first_rows(source) if len(fields) >= WIDTH)
    return any(_in_misc(fields[MISC], key) != UNKNOWN_TAG for fields in rows)


def _in_misc(misc: str, key: str) -> str:
    entries = dict(entry.partition("=")[::2] for entry in misc.rstrip().split("|"))
    escaped = entries.get(key, UNKNOWN_TAG)
    return "\\".join(part.replace("\\p", "|") for part in escaped.split("\\\\"))


def _with_upos_or_xpos(
    sentences: Iterator[Sentence], reading: Reading, options: ReadOptions
) -> Iterator[Sentence]:
    """UPOS, unless only XPOS is filled, as it is where we wrote tags that are not universal."""
    source, upos, xpos = reading.source, TAG_FIELDS["upos"], TAG_FIELDS["xpos"]
    is_settled = _is_filled(row[upos] for row in _first_rows(source) if len(row) >= WIDTH)
    for sentence in sentences:
        if not is_settled and _is_filled(column_of(sentence, upos)):
            if reading.tag_field == "xpos" and options.keeps_tags:
                raise source.error(
                    sentence.line,
                    "this sentence has UPOS, and the earlier ones only XPOS. Say which to read "
                    f"with {setting('tag_column')}.",
                )
            is_settled = True
        elif not is_settled and _is_filled(column_of(sentence, xpos)):
            reading.tag_field = "xpos"
        sentence.from_xpos = reading.tag_field == "xpos"
        yield _with_tags(sentence, {TAGS: TAG_FIELDS[reading.tag_field]}, source, options)


def _is_filled(values: Iterable[str]) -> bool:
    return any(value.strip() != UNKNOWN_TAG for value in values)


def _with_tags(
    sentence: Sentence, places: Mapping[str, _Place], source: Source, options: ReadOptions
) -> Sentence:
    columns = {}
    for name, place in places.items():
        if isinstance(place, int):
            values = _bare(column_of(sentence, place), sentence)
        elif isinstance(place, tuple):
            arcs = zip(*(_bare(column_of(sentence, index), sentence) for index in place))
            values = [f"{head}:{own}" if head != UNKNOWN_TAG else head for head, own in arcs]
        else:
            values = [_in_misc(misc, place) for misc in column_of(sentence, MISC)]
        if options.keeps_tags:
            _refuse_empty(values, f"column {name}" if options.columns else "tag", sentence, source)
        columns[name] = known_tags(values)
    sentence.tags = next(iter(columns.values()))
    sentence.columns = columns if options.columns else {}
    return sentence


def _bare(values: list[str], sentence: Sentence, keeps_spaces: bool = False) -> list[str]:
    """A column, without any line end, padding or spreadsheet's quotes around its values."""
    joined = "".join(values)
    if not (" " in joined or '"' in joined or "\n" in joined or "\r" in joined):
        return values
    bare = [value.rstrip("\r\n") for value in values]
    bare = [value.strip(" ") or value * keeps_spaces for value in bare]
    # A spreadsheet would have put such a comment in quotes too.
    has_own_quotes = any(line[0] == "#" and '"' in line for line in sentence.source_lines)
    return bare if has_own_quotes else list(map(without_needed_quotes, bare))


def _refuse_empty(values: list[str], what: str, sentence: Sentence, source: Source) -> None:
    if "" in values:
        raise source.error(
            sentence.line_of(values.index("")),
            f"the {what} is empty. CoNLL-U writes _ for a value that is not known.",
        )


def _read_rows(source: Source, names: list[str], word_index: int) -> Iterator[Sentence]:
    """Every line of the file, in sentences with no tags yet. `names` are in lower case."""
    tabs, is_numbered_first = len(names) - 1, names[0] == "id"
    lines: list[str] = []
    word_rows: list[int] = []
    words: list[str] = []
    first = 1  # The number of lines[0].

    def finish() -> Sentence:
        line = first + (word_rows[0] if word_rows else 0)
        sentence = Sentence(words, [None] * len(words), line, lines, word_rows)
        sentence.words = _bare(words, sentence, keeps_spaces=True)
        check_limits(words, source.at(line))
        _refuse_empty(sentence.words, "word", sentence, source)
        return sentence

    count, next_id, cuts = 0, _IDS[0], word_index + 1
    for number, line in enumerate(source.lines(), 1):
        lines.append(line)
        fields = line.split("\t", cuts)
        is_next = fields[0] == next_id and line.count("\t") == tabs and is_numbered_first
        if is_next or _is_word(line, names, count, source, number):
            word_rows.append(number - first)
            words.append(fields[word_index])
            count += 1
            if count > MAX_SENTENCE_WORDS:
                finish()  # It refuses.
            next_id = _IDS[count]
            continue
        is_ended = not line.lstrip(BOM).strip() if count else len(lines) >= MAX_STRAY_LINES
        if is_ended:
            yield finish()
            lines, word_rows, words = [], [], []
            first, count, next_id = number + 1, 0, _IDS[0]
        elif len(lines) > _MAX_LINES:
            raise source.error(first, "the sentence never ends. End it with a blank line.")
    if lines:
        yield finish()


def _is_word(line: str, names: list[str], count: int, source: Source, number: int) -> bool:
    """Judge a line that is not plainly the next word. `count` words came before it."""
    content = line.lstrip(BOM + " ").rstrip()  # Files joined by `cat` keep their marks.
    if not content:
        return False
    is_word_first = names[0] != "id" and content.count("\t") + 1 == len(names) > 1
    if content.startswith(("#", '"# ')) and not is_word_first:
        if "global" in content and declared_fields(content.lower()) not in (None, names):
            raise source.error(
                number,
                "CoNLL-U Plus names its columns once, on its first line. Move this line there, or "
                "split the file here.",
            )
        return False
    width = content.count("\t") + 1
    if width != len(names) and line.count("\t") != len(names) - 1:
        raise source.error(
            number,
            f"this CoNLL-U has {len(names)} fields separated by tabs, but {quoted(content)} has "
            f"{width}. Mend the line, or name the file's format with --format.",
        )
    if "id" not in names:
        return True
    word_id = fields_of(line)[names.index("id")].strip()
    if _RANGE_OR_EMPTY_NODE.fullmatch(word_id):
        return False
    if word_id != str(count + 1):
        remedy = "Put a blank line between sentences" if word_id == "1" else "Mend the numbering"
        if not count:
            remedy = "Remove any blank line inside the sentence, or mend the numbering"
        if is_in_quotes(word_id):
            remedy = "Save the file without quotes around its fields"
        raise source.error(
            number, f"word {count + 1} should come next, not {quoted(word_id)}. {remedy}."
        )
    return True
