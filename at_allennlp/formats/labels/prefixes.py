"""The ways in which files spell labels. Inside the program, those of spans are `B-PER` and `O`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from at_allennlp.errors import InputError, setting
from at_allennlp.formats.labels.schemes import OUTSIDE

OUTSIDE_SPELLINGS = (OUTSIDE, "o", "0")

_STANDARD_PREFIXES = "BIESLU"
# BMES marks a span's middle with M, and BMEWO a whole span with W.
_PREFIXES = {**{prefix: prefix for prefix in _STANDARD_PREFIXES}, "M": "I", "W": "S"}
_SEPARATORS = "-_:./ \u2013"


@dataclass(frozen=True)
class Spelling:
    """How one file writes span labels.

    `prefixes` has its letters for B, I, E, S, L and U, and is empty if labels have no prefix.
    """

    separator: str = "-"
    prefix_last: bool = False
    prefixes: str = _STANDARD_PREFIXES
    outside: str = OUTSIDE

    def read(self, label: str) -> str | None:
        """The standard form of one of the file's labels; None if it is no span label."""
        if label in OUTSIDE_SPELLINGS:
            return OUTSIDE
        if not self.prefixes:
            return f"I-{label}"
        letter, kind = self.parts(label)
        if not letter:
            return None
        prefix = _PREFIXES[letter.upper()]
        return f"{prefix}-{kind}" if kind else prefix

    def write(self, tag: str) -> str:
        """A standard tag as the file would have it."""
        if tag == OUTSIDE:
            return self.outside
        prefix, _, kind = tag.partition("-")
        if not self.prefixes:
            return kind
        letter = self.prefixes[_STANDARD_PREFIXES.index(prefix)]
        if not kind:
            return letter
        return self.separator.join([kind, letter] if self.prefix_last else [letter, kind])

    def parts(self, label: str) -> tuple[str, str]:
        """The prefix as it is written, and the kind. Both are empty if there is no prefix."""
        if self.prefix_last:
            kind, separator, letter = label[:-2], label[-2:-1], label[-1:]
        else:
            letter, separator, kind = label[:1], label[1:2], label[2:]
        # A kind that starts with a sign is the rest of a positional tag, such as I--------.
        has_kind = separator == self.separator and kind[:1] not in ("", "-", separator)
        if letter.upper() in _PREFIXES and (has_kind or len(label) == 1):
            return letter, kind
        return "", ""


STANDARD = Spelling()
_FORMS = [Spelling(separator, last) for last, separator in product((False, True), _SEPARATORS)]


def has_prefix(label: str) -> bool:
    """Whether the label is a prefix and a kind, in any spelling."""
    return any(form.parts(label)[1] for form in _FORMS)


def likeliest_spelling(counts: Mapping[str, int]) -> Spelling:
    """The spelling that reads most of these labels, with their commonest letters."""
    form = max(_FORMS, key=lambda form: sum(n for tag, n in counts.items() if form.read(tag)))
    letters: Counter[str] = Counter()
    for label, count in counts.items():
        if letter := form.parts(label)[0]:
            letters[letter] += count
    by_count = [letter for letter, _ in letters.most_common()]
    unused = (
        _STANDARD_PREFIXES.lower() if by_count and by_count[0].islower() else _STANDARD_PREFIXES
    )
    own = {_PREFIXES[letter.upper()]: letter for letter in reversed(by_count)}
    prefixes = "".join(own.get(letter.upper(), letter) for letter in unused)
    outside = max(OUTSIDE_SPELLINGS, key=lambda label: counts.get(label, 0))
    return replace(form, prefixes=prefixes, outside=outside)


def name_of(number: int, names: Sequence[str] | None, key: str) -> str | None:
    """None for a negative number, as data sets mark unknown tags so. `key` is what holds it."""
    if not names:
        raise InputError(
            f"{key} holds numbers, and the file does not say what they mean. List the names of 0, "
            f"1, 2 and so on with {setting('label_names')}, as in --label-names O,B-PER,I-PER."
        )
    if number >= len(names):
        raise InputError(
            f"{key} holds the number {number}, but the {len(names)} label names are those of 0 to "
            f"{len(names) - 1}. Give them all to {setting('label_names')}."
        )
    return names[number] if number >= 0 else None
