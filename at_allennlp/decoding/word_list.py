"""What a dictionary or a list of names says of the words that training lacks.

A model cannot learn how far to trust a list from words that it has memorised. So the list stays
out of training, and raises its labels' scores by an amount that its agreement with the corpus sets.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy

from at_allennlp.decoding.labels import LabelSet
from at_allennlp.words.packing import Packing
from at_allennlp.words.spelling import normalize, with_plain_marks

Entries = Mapping[str, Sequence[str]]  # by word or name: its tags, or its kinds of span


def _key(text: str) -> str:
    """Without spaces, so that a name is found however it was split into words."""
    return "".join(with_plain_marks(normalize(text)).casefold().split())


class ListMatcher:
    """Finds a list's entries in sentences: names if `spans`, and else single words."""

    def __init__(self, entries: Entries, spans: bool) -> None:
        self._spans = spans
        self._labels: dict[str, set[str]] = {}
        for text, labels in entries.items():
            self._labels.setdefault(_key(text), set()).update(labels)
        self._in_lower_case = {_key(text) for text in entries if text == text.lower()}
        self._keys = sorted(self._labels)

    def matches(self, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """Each one's start, end and key. Of names that overlap, the first and longest is taken."""
        keys, start = list(map(_key, words)), 0
        while start < len(keys):
            end = self._end_of_name(words, keys, start) if self._spans else start + 1
            key = "".join(keys[start:end])
            if key in self._labels:
                yield start, end, key
            start = max(end, start + 1)

    def labels_of(self, key: str) -> set[str]:
        return self._labels[key]

    def _end_of_name(self, words: Sequence[str], keys: list[str], start: int) -> int:
        longest, key = start, ""
        for end in range(start + 1, len(keys) + 1):
            key += keys[end - 1]
            place = bisect_left(self._keys, key)
            if not key or place == len(self._keys) or not self._keys[place].startswith(key):
                break
            # `bill` is not `Bill`, but several words in lower case are seldom a name by chance.
            is_common_word = end == start + 1 and words[start].islower()
            if key in self._labels and (not is_common_word or key in self._in_lower_case):
                longest = end
        return longest


class WordList:
    """One column's list. `contents` has its `entries` and their `weight`."""

    def __init__(
        self, contents: Mapping[str, Any], labels: LabelSet, training_words: Iterable[str]
    ) -> None:
        self.contents = contents
        # A listed name may be part of a longer one, so every place in a span of its kind will do.
        self._meanings = [name[2:] if labels.scheme else name for name in labels.names]
        self._matcher = ListMatcher(contents["entries"], spans=labels.scheme is not None)
        self._seen = set(map(_key, training_words))

    def bonus(self, words: Sequence[str], packing: Packing) -> numpy.ndarray:
        """(words, labels), to add to the scores."""
        bonus = numpy.zeros((packing.size, len(self._meanings)), numpy.float32)
        for first, sentence in zip(packing.starts.tolist(), packing.split(list(words))):
            for start, end, key in self._matcher.matches(sentence):
                if end - start == 1 and key in self._seen:
                    continue
                listed = self._matcher.labels_of(key)
                ids = [index for index, meaning in enumerate(self._meanings) if meaning in listed]
                bonus[first + start : first + end, ids] = self.contents["weight"]
        return bonus
