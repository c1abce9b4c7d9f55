"""What a column's values look like. This is mostly a reason to ask, not to decide."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from at_allennlp.formats.labels.prefixes import has_prefix

_CAPITALS_AND_SIGNS = re.compile(r"[!-`{-~]{1,20}")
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
