"""Choosing the sentences and labels that are most worth a person's time."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from at_allennlp.decoding.results import TaggedSentence, doubts
from at_allennlp.sentence import Sentence

# Turning to a sentence costs a reader as much as this many words, so fragments do not fill the top.
_COST_OF_A_SENTENCE = 5
_CANDIDATES_PER_PICK = 20
_MOST_SHARED_PAIRS = 0.6  # of neighbouring words, with a sentence that is already picked

Tagged = tuple[Sentence, TaggedSentence]


class Dispute(NamedTuple):
    """A word whose label in the file is not the model's, and the probability of the model's."""

    sentence: Sentence
    result: TaggedSentence
    position: int
    label: str
    probability: float


def most_doubtful(tagged: Iterable[Tagged], count: int) -> list[Tagged]:
    """Worst first, by the errors to expect for each word read. Memory depends on `count` alone.

    A word counts for less each time that it has been picked in doubt, as one correction may do.
    """
    candidates = _candidates(tagged, count * _CANDIDATES_PER_PICK)
    settled: Counter[str] = Counter()
    picked: list[Tagged] = []
    picked_pairs: list[set[tuple[str, str]]] = []
    # Worth only falls as picks are made, so it is enough to recompute the one that is in front.
    queue = [(-_worth(result, settled), place) for place, (_, result) in enumerate(candidates)]
    heapq.heapify(queue)
    while queue and len(picked) < count:
        stale, place = heapq.heappop(queue)
        result = candidates[place][1]
        if (fresh := -_worth(result, settled)) > stale:
            heapq.heappush(queue, (fresh, place))
            continue
        pairs = set(pairwise(["", *_key(result), ""]))
        if any(_are_alike(pairs, other) for other in picked_pairs):
            continue
        picked.append(candidates[place])
        picked_pairs.append(pairs)
        settled.update(word for word, doubt in zip(_key(result), doubts(result)) if doubt > 0.2)
    return picked


def _candidates(tagged: Iterable[Tagged], count: int) -> list[Tagged]:
    """Repeats are dropped as they come, so that a sentence's many copies crowd no other out."""
    by_words: dict[tuple[str, ...], Tagged] = {}

    def best() -> list[Tagged]:
        return heapq.nlargest(count, by_words.values(), key=lambda each: _worth(each[1], Counter()))

    for sentence, result in tagged:
        if sentence.words:
            by_words.setdefault(_key(result), (sentence, result))
        if len(by_words) > 2 * count:
            by_words = {_key(each[1]): each for each in best()}
    return best()


def _key(result: TaggedSentence) -> tuple[str, ...]:
    return tuple("0" if word.isdigit() else word.casefold() for word in result.tokens)


def _worth(result: TaggedSentence, settled: Counter[str]) -> float:
    errors = sum(doubt / (1 + settled[word]) for word, doubt in zip(_key(result), doubts(result)))
    return errors / (len(result.tokens) + _COST_OF_A_SENTENCE)


def _are_alike(pairs: set[tuple[str, str]], other: set[tuple[str, str]]) -> bool:
    return len(pairs & other) > _MOST_SHARED_PAIRS * max(len(pairs), len(other))


def disputes(
    sentence: Sentence, result: TaggedSentence, labels: Sequence[str | None]
) -> Iterator[Dispute]:
    """`labels` are the file's, in the model's scheme and spelling."""
    for position, label in enumerate(labels):
        if label is not None and label != result.tags[position] and result.confidences:
            yield Dispute(sentence, result, position, label, result.confidences[position])
