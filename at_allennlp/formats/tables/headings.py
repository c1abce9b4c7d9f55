"""What a table's headings and values say of its columns. Values are mostly a reason to ask."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby, islice, pairwise

from at_allennlp.errors import InputError, quoted, setting
from at_allennlp.formats.labels.prefixes import OUTSIDE_SPELLINGS, has_prefix, likeliest_spelling
from at_allennlp.formats.options import ColumnName, ReadOptions
from at_allennlp.formats.tables.rows import Table, commonest, count_filled

_MOST_TITLE_ROWS = 20
# Each is matched against a heading in lower case, with one space for any signs between its words.
_WORD = re.compile(r"(\w+ )*(word|token|form)s?|token text")
_TEXT = re.compile(r"(\w+ )*texts?")
_TAG = re.compile(r"(\w+ )*(\w*tags?|labels?|[ux]?pos|ner?|chunks?|entity|entities|iob2?|bio)")
_ONLY_TAG = re.compile(r"(tag|label)s?")
_ID = r" ?(id|idx|index|no|nr|num|number)?"
_SENTENCE = re.compile(rf"(sentence|sent){_ID}|sid")
_DOCUMENT = re.compile(rf"(document|doc){_ID}")
_CAPITALS_AND_SIGNS = re.compile(r"[!-`{-~]{1,20}")
_NO_SPAN = {*OUTSIDE_SPELLINGS, "_", ""}
_NUMBER = re.compile(r"\d+([-.]\d+)?")


def is_number(value: str) -> bool:
    return _NUMBER.fullmatch(value) is not None


def look_like_tags(values: Collection[str], share: float = 1.0) -> bool:
    """Whether the values are capitals and signs, as nearly all tag sets and no running text are.

    `share` of them must be.
    """
    fitting = {value for value in set(values) if _is_like_a_tag(value)}
    count = sum(value in fitting for value in values)
    return count >= share * len(values) and any(re.search("[A-Za-z]", each) for each in fitting)


def _is_like_a_tag(value: str) -> bool:
    """Or like several, as where a row is a sentence."""
    are_capitals = all(map(_CAPITALS_AND_SIGNS.fullmatch, value.split(" ")))
    return value == "o" or are_capitals or has_prefix(value)


def count_words(values: Sequence[str]) -> bool:
    """Whether the values number the words: 1, 2, 3 and so on, perhaps anew in each sentence."""
    if not all(map(is_number, values)):
        return False
    numbers = [int(value) for value in values if value.isdecimal() and len(value) < 10]
    steps = [after == before + 1 for before, after in pairwise(numbers)]
    return 2 * sum(steps) > len(steps) and numbers[0] <= 1


def look_like_sentence_ids(values: Sequence[str]) -> bool:
    """Whether the values are numbered, and each serves several rows and never comes back."""
    ids = [value for value, _ in groupby(filter(None, values))]
    if not values[0] or not 1 < len(set(ids)) == len(ids) <= len(values) / 2:
        return False
    return all(re.search(r"\d", value) for value in ids)


def look_nested(inner: Sequence[str], outer: Sequence[str]) -> bool:
    """Whether one column's spans lie within another's, which are not copies or chunks."""
    if inner is outer or not _are_spans(outer) or not (_are_spans(inner) or set(inner) <= _NO_SPAN):
        return False
    pairs = [(own, other) for own, other in zip(inner, outer) if own not in _NO_SPAN]
    outside = sum(other in _NO_SPAN for _, other in pairs)
    copies = sum(own == other for own, other in pairs)
    if outside > len(pairs) / 10 or copies > len(pairs) / 2:
        return False
    is_sparse = 2 * sum(value in _NO_SPAN for value in outer) > len(outer)
    return is_sparse or not _kinds(inner).isdisjoint(_kinds(outer))


def _kinds(values: Sequence[str]) -> set[str]:
    spelling = likeliest_spelling(Counter(values))
    return {spelling.parts(value)[1] for value in values} - {""}


def is_lone_first(tags: Sequence[str]) -> bool:
    """Whether the first tag could be a heading: it is a word, and stands out from the rest."""
    first, *others = tags
    if len(others) < 4 or first in others or has_prefix(first) or not first[:1].isalpha():
        return False
    if len(first) > max(5, *map(len, others)) and "=" not in first:
        return True
    if len(first) > 1 and _case_of(first) not in map(_case_of, others):
        return True
    is_only_one = all(count > 1 for count in Counter(others).values())
    return is_only_one and len(first) > 4


def _case_of(value: str) -> tuple[bool, bool]:
    return value.isupper(), value.islower()


def why_not_words(values: Sequence[str], others: Sequence[Sequence[str]]) -> str | None:
    """What the column seems to hold instead."""
    filled = [value for value in values if value]
    if filled and all(map(is_number, filled)):
        return "holds numbers"
    if len(values) > 1 and look_like_tags(filled, 0.8):
        return "seems to hold tags"
    if len(values) < 5:
        return None
    repeats = sum(value == previous for previous, value in pairwise(values))
    has_digits = all(re.search("[0-9]", value) for value in filled)
    if has_digits or (len(others) > 1 and repeats > len(values) / 2):
        return "seems to hold identifiers"
    if len(values) >= 20 and len(others) == 1 and 2 * len(set(values)) < len(set(others[0])):
        return "has so few different values that it seems to hold tags"
    return None


def find_heading_line(table: Table, chosen: Sequence[ColumnName] = ()) -> int | None:
    """The row that has a `chosen` column's name, or else usual headings. Titles may precede it."""
    names = {_key(name) for name in chosen if is_name(name)}
    candidates = list(islice(table.items(), _MOST_TITLE_ROWS))
    for number, fields in candidates:
        if names and names <= set(map(_key, fields)) and _starts_table(table, number):
            return number
    for number, fields in candidates:
        if _are_usual(fields) and _starts_table(table, number):
            return number
    return None


def find_unlike_row(table: Table) -> int | None:
    """The first full row, if a column of tags has something else there: headings in other words."""
    width = commonest(map(count_filled, table.values())) if table else 0
    full = {n: fields[:width] for n, fields in table.items() if count_filled(fields) >= width}
    if width < 2 or len(full) < 4:
        return None
    number = next(iter(full))
    first, *rows = full.values()
    columns = list(zip(first, zip(*rows)))
    if any(name in values or is_number(name) for name, values in columns):
        return None
    is_unlike = any(_is_unlike_tags(name, values) for name, values in columns[1:])
    return number if is_unlike and _starts_table(table, number) else None


def heads_words(table: Table) -> bool:
    """Whether the first row names the words' column, and has no tag beside it."""
    first, *rows = table.values()
    others = [field for field in first[1:] if field]
    is_tagged = look_like_tags(others) or any(first[1:] == row[1:] for row in rows if others)
    return bool(word_headings(first)) and not is_tagged


def is_name(choice: ColumnName) -> bool:
    return isinstance(choice, str) and not choice.isdecimal()


def column_index(choice: ColumnName, headings: Sequence[str], name: str) -> int | None:
    """The column, from 0, that the setting `name` chooses by its number or its heading."""
    if choice is None:
        return None
    if str(choice).isdecimal() and int(choice) > 0:
        return int(choice) - 1
    found = index_of(str(choice), headings)
    if found is not None:
        return found
    names = f" or one of its headings, {listed(headings)}," if headings else ","
    raise InputError(
        f"a column of this file is a number from 1 up{names} not {choice!r}. "
        f"Set {setting(name)} to one."
    )


def named_indices(options: ReadOptions, headings: Sequence[str]) -> dict[str, int]:
    """The place from 0 of each of the `columns`, by its number or else by its heading."""
    if isinstance(options.columns, dict):
        return {name: options.columns[name] - 1 for name in options.column_names}
    indices = {}
    for name in options.column_names:
        if (index := index_of(name, headings)) is None:
            known = f" (it has {listed(headings)})" if headings else ""
            raise InputError(
                f"the file has no heading {name!r}{known}, so `columns` must give each name's "
                'number, as in {"pos": 2, "ner": 4}.'
            )
        indices[name] = index
    return indices


def index_of(name: str, headings: Sequence[str]) -> int | None:
    """The one column of that name, in any case, or else in any namespace, as in PARSEME:MWE."""
    if headings.count(name) == 1:
        return headings.index(name)
    found = [index for index, heading in enumerate(headings) if _key(heading) == _key(name)]
    found = found or [i for i, each in enumerate(headings) if _key(each).endswith(f":{_key(name)}")]
    return found[0] if len(found) == 1 else None


def listed(headings: Sequence[str]) -> str:
    return ", ".join(quoted(heading) for heading in headings if heading)


def word_headings(headings: Sequence[str]) -> list[int]:
    return _matching(_WORD, headings) or _matching(_TEXT, headings)


def tag_headings(headings: Sequence[str]) -> list[int]:
    """The columns that could be the tags: only one, where custom decides among several."""
    found = _matching(_TAG, headings)
    if len(headings) - 1 in found:
        return found[-1:]
    return _matching(_ONLY_TAG, headings) or found


def sentence_headings(headings: Sequence[str]) -> list[int]:
    """The sentence's id, and with it the document's, as sentences may be counted in each."""
    found = _matching(_SENTENCE, headings)
    return found and found + _matching(_DOCUMENT, headings)


@lru_cache  # CoNLL-U Plus asks for each sentence.
def _key(heading: object) -> str:
    return unicodedata.normalize("NFC", str(heading)).strip(' "').casefold()


def _matching(pattern: re.Pattern[str], headings: Sequence[str]) -> list[int]:
    names = (" ".join(re.findall(r"[^\W_]+", _key(heading))) for heading in headings)
    return [index for index, name in enumerate(names) if pattern.fullmatch(name)]


def _are_usual(fields: Sequence[str]) -> bool:
    if {"NN", "NNS", "NOUN", "O"} & set(fields) or any(map(has_prefix, fields[-1:])):
        return False
    roles = [word_headings(fields), _matching(_TAG, fields), _matching(_SENTENCE, fields)]
    return len({found[0] for found in roles if found}) > 1


def _starts_table(table: Table, number: int) -> bool:
    """Whether the rows above this one are a title: they do not end in tags, as those below do."""
    ends = {line: fields[count_filled(fields) - 1] for line, fields in table.items()}
    above = [end for line, end in ends.items() if line < number]
    if len(above) > 2 and look_like_tags(above, 0.8):
        return False
    return set(above).isdisjoint(end for line, end in ends.items() if line > number)


def _is_unlike_tags(name: str, values: Sequence[str]) -> bool:
    if len(name) < 2 or has_prefix(name) or not any(map(str.isalpha, name)):
        return False
    if _are_spans(values):
        return True
    labels = set(values) - _NO_SPAN
    known = [value for value in values if value in labels]
    return len(labels) > 1 and look_like_tags(known, 0.9) and not name.isupper()


def _are_spans(values: Sequence[str]) -> bool:
    labels = set(values) - _NO_SPAN
    return bool(labels) and all(map(has_prefix, labels))
