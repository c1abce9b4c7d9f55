"""One column of a whole file's labels: whether they mark spans, and how they are spelled."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.labels.prefixes import (
    OUTSIDE_SPELLINGS,
    STANDARD,
    Spelling,
    has_prefix,
    likeliest_spelling,
)
from at_allennlp.formats.labels.schemes import (
    OUTSIDE,
    SCHEMES,
    Tags,
    count_ill_formed,
    recognize_scheme,
    stray_tags,
)
from at_allennlp.sentence import Sentence

logger = logging.getLogger(__name__)

PLAIN, NO_PREFIX = "plain", "IO"
SCHEME_SETTINGS = (*SCHEMES, NO_PREFIX, PLAIN)

_AS_SPANS = 'use --scheme IO (`scheme: "IO"` in a config\'s dataset_reader)'
_AS_PLAIN = 'use --scheme plain (`scheme: "plain"`)'
_NAME_THEM = "list the names in order with --label-names (`label_names` in a config)"
# Where O is a part of speech, it is far rarer than this.
_LEAST_OUTSIDE_SHARE = 0.25
_LABELS_SHOWN = 5


class FileLabels:
    """Collects a file's tags, and then puts them in the standard spelling, in place.

    After `settle`, `scheme` is their span scheme, or None for plain tags, and `spelling` is the
    file's own.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.scheme: str | None = None
        self.spelling = STANDARD
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self._sentences: list[list[str | None]] = []

    def add(self, tags: list[str | None], line_of: Callable[[int], int]) -> None:
        self._sentences.append(tags)
        self.counts.update(filter(None, tags))
        if len(self.counts) > len(self._first_lines):
            for position, tag in enumerate(tags):
                if tag and tag not in self._first_lines:
                    self._first_lines[tag] = line_of(position)

    def settle(self, given: str | None = None) -> None:
        """`given` is the scheme that the labels must follow, if one is known."""
        self._join_equivalents()
        if given != PLAIN:
            spelling = likeliest_spelling(self.counts)
            if given == NO_PREFIX and not self._are_mostly_prefixed():
                self._read_runs(replace(STANDARD, prefixes="", outside=spelling.outside))
            elif given:
                self._read_spans(spelling, given)
            else:
                self._recognize(spelling)
        self._warn_of_lookalikes()
        self._warn_if_unknown_is_outside()

    def _recognize(self, spelling: Spelling) -> None:
        standard = {label: spelling.read(label) or label for label in self.counts}
        if any(map(spelling.read, self.counts)):
            self.scheme = recognize_scheme(
                [tag and standard[tag] for tag in tags] for tags in self._sentences
            )
        if self.scheme:
            self.spelling = spelling
            self._rename(standard)
        else:
            self._refuse_strays(standard, spelling)
            self._warn_if_ambiguous()

    def _refuse_strays(self, standard: dict[str, str], spelling: Spelling) -> None:
        """One slip would otherwise turn a whole file of spans into plain tags."""
        hiding = stray_tags(self._counts_as(standard))
        if strays := [label for label in self.counts if standard[label] in hiding]:
            others = ", ".join(map(quoted, strays[1:_LABELS_SHOWN]))
            also = f", and nor do {others}" if others else ""
            raise InputError(
                f"{self.name}, line {self._first_lines[strays[0]]}: most labels mark spans, but "
                f"{quoted(strays[0])} does not{also}. Make each "
                f"label O, or a prefix and a kind such as {spelling.write('B-PER')}. To read them "
                f"all as plain tags, with no spans and no F1, {_AS_PLAIN}."
            )

    def _read_spans(self, spelling: Spelling, scheme: str) -> None:
        standard = {}
        for label in self.counts:
            if (tag := spelling.read(label)) is None:
                raise self._misfit(label, spelling, scheme)
            standard[label] = tag
        self._rename(standard)
        self.spelling = spelling
        self.scheme = (
            (recognize_scheme(self._sentences) or "IOB1") if scheme == NO_PREFIX else scheme
        )

    def _read_runs(self, spelling: Spelling) -> None:
        """A run of one label is a span, which is what IOB1 says with `I-` alone."""
        if self.counts and not self._count_outside():
            logger.warning(
                "%s: no label is O, so under the scheme IO every word is in a span. If %s is for "
                "the words outside, replace it by O.",
                self.name,
                quoted(self.counts.most_common(1)[0][0]),
            )
        self._read_spans(spelling, "IOB1")

    def _misfit(self, label: str, spelling: Spelling, scheme: str) -> InputError:
        if any(map(has_prefix, self.counts)):
            remedy = "Correct the label or the tag column."
        elif label.isdecimal():
            remedy = f"If the labels are numbers that stand for names, {_NAME_THEM}."
        else:
            remedy = f"Check the tag column. If the labels mark spans with no prefix, {_AS_SPANS}."
        return InputError(
            f"{self.name}, line {self._first_lines[label]}: the label {quoted(label)} does not fit "
            f"the span scheme {scheme}, where each label is O, or a prefix and a kind such as "
            f"{spelling.write('B-PER')}. {remedy} To train on labels that are no spans, remove "
            "dataset_reader.scheme."
        )

    def _warn_if_ambiguous(self) -> None:
        kinds = [label for label in self.counts if label not in OUTSIDE_SPELLINGS]
        is_mostly_outside = self._count_outside() >= _LEAST_OUTSIDE_SHARE * self.counts.total()
        if not kinds or not is_mostly_outside or self._are_mostly_prefixed():
            return
        if all(label.isdecimal() for label in kinds):
            cause, remedy = "are numbers", f"If they stand for names, {_NAME_THEM}"
        else:
            cause, remedy = "have no prefix like B-", f"For a span at each run of one, {_AS_SPANS}"
        logger.warning(
            "%s: labels such as %s %s, so they could be plain tags or spans. They are read as "
            "plain tags, with no spans and no F1. %s. To keep plain tags, %s.",
            self.name,
            ", ".join(map(quoted, kinds[:_LABELS_SHOWN])),
            cause,
            remedy,
            _AS_PLAIN,
        )

    def _warn_of_lookalikes(self) -> None:
        groups: dict[str, dict[str, None]] = defaultdict(dict)
        for label in self.counts:
            if self.scheme and label == OUTSIDE:
                continue
            kind = label[2:] if self.scheme else label
            groups[_as_it_looks(kind)][kind] = None
        alike = [", ".join(map(quoted, kinds)) for kinds in groups.values() if len(kinds) > 1]
        if alike:
            logger.warning(
                "%s: some labels differ only in case or in invisible characters, and are kept "
                "apart: %s. If they mean the same, spell them alike.",
                self.name,
                "; ".join(alike[:_LABELS_SHOWN] + ["and more"] * (len(alike) > _LABELS_SHOWN)),
            )

    def _warn_if_unknown_is_outside(self) -> None:
        if not self.scheme or self.counts[OUTSIDE]:
            return
        if any(None in tags and any(tags) for tags in self._sentences):
            logger.warning(
                "%s: no label is O, and the tag _ means unknown, so no word is known to be outside "
                "the spans. If _ means outside here, replace it by O.",
                self.name,
            )

    def _join_equivalents(self) -> None:
        """Where a file has accents both composed and not, they are the same labels'."""
        if not all(unicodedata.is_normalized("NFD", label) for label in self.counts):
            self._rename({label: unicodedata.normalize("NFC", label) for label in self.counts})

    def _rename(self, names: dict[str, str]) -> None:
        if all(old == new for old, new in names.items()):
            return
        for tags in self._sentences:
            tags[:] = [tag and names[tag] for tag in tags]
        self.counts = self._counts_as(names)
        self._first_lines = {names[old]: line for old, line in reversed(self._first_lines.items())}

    def _counts_as(self, names: dict[str, str]) -> Counter[str]:
        counts = Counter[str]()
        for label, count in self.counts.items():
            counts[names[label]] += count
        return counts

    def _count_outside(self) -> int:
        return sum(self.counts[label] for label in OUTSIDE_SPELLINGS)

    def _are_mostly_prefixed(self) -> bool:
        prefixed = sum(count for label, count in self.counts.items() if has_prefix(label))
        return 2 * prefixed > self.counts.total() - self._count_outside()


def warn_of_ill_formed(name: str, sentences: Sequence[tuple[int, Tags]], scheme: str) -> None:
    """`sentences` are each one's line and its tags."""
    counts = [(line, count_ill_formed(tags, scheme)) for line, tags in sentences]
    faults = [(line, count) for line, count in counts if count]
    if faults:
        logger.warning(
            "%s: %d spans are not well-formed %s, the first in the sentence at line %d. "
            "They are read as conlleval reads them.",
            name,
            sum(count for _, count in faults),
            scheme,
            faults[0][0],
        )


def _as_it_looks(label: str) -> str:
    plain = unicodedata.normalize("NFKC", label).casefold()
    return "".join(sign for sign in plain if sign.isprintable() and not sign.isspace())


def settled_labels(name: str, sentences: Iterable[Sentence], scheme: str | None) -> FileLabels:
    """Puts the sentences' tags in the standard spelling."""
    labels = FileLabels(name)
    for sentence in sentences:
        labels.add(sentence.tags, sentence.line_of)
    labels.settle(scheme)
    return labels
