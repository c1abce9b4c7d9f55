"""A batch's candidate lemmas, and choosing among them by their scores."""

from collections.abc import Sequence
from typing import Optional

import numpy

from at_allennlp.decoding.lemmas.facts import FACTS
from at_allennlp.decoding.lemmas.lexicon import Candidates, LemmaLexicon
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.words.packing import Packing, softmax

_NONE_OF_THESE = 0  # each word's first option


class LemmaChoices:
    """A word is open unless the lexicon settles its lemma. `own` has training words' lemmas.

    `places` is (options * FACTS,): each option's facts in the flattened (open words, facts)
    weights. `width` is the most options that a word has.
    """

    def __init__(
        self, lexicon: LemmaLexicon, words: Sequence[str], own: Sequence[Optional[str]] = ()
    ) -> None:
        self._certainty = lexicon.certainty
        if own:
            self.candidates = list(map(lexicon.candidates, words, own))
        else:
            distinct = {word: lexicon.candidates(word) for word in set(words)}
            self.candidates = list(map(distinct.__getitem__, words))
        facts = [found.facts for found in self.candidates]
        sizes = numpy.array(list(map(len, facts))) // (FACTS * numpy.intc().itemsize)
        self.open_words = numpy.flatnonzero(sizes)
        self.options = Packing(sizes[self.open_words])
        self.width = int(self.options.lengths.max(initial=2))
        places = numpy.frombuffer(b"".join(facts), numpy.intc).reshape(-1, FACTS)
        self.places = (places + self.options.owners[:, None] * lexicon.size).ravel()

    def right_options(self, gold: Sequence[Optional[str]]) -> numpy.ndarray:
        """For each open word; -1 if its lemma is unknown."""
        found = [_option_of(gold[word], self.candidates[word]) for word in self.open_words.tolist()]
        return numpy.array(found, numpy.int64)

    def best(
        self, scores: numpy.ndarray, packing: Packing, confidences: bool
    ) -> list[TaggedColumn]:
        """`scores` is (open words, width), and `packing` is that of the sentences."""
        chances = softmax(scores)[:, _NONE_OF_THESE + 1 :]
        best = numpy.zeros(packing.size, numpy.int64)
        best[self.open_words] = chances.argmax(1)
        lemmas = [found.lemmas[index] for found, index in zip(self.candidates, best.tolist())]
        if not confidences:
            return [TaggedColumn(sentence) for sentence in packing.split(lemmas)]
        shares = numpy.full(len(best), self._certainty)
        shares[self.open_words] = chances.max(1)
        return list(map(TaggedColumn, packing.split(lemmas), packing.split(shares.tolist())))


def _option_of(lemma: Optional[str], candidates: Candidates) -> int:
    if lemma is None:
        return -1
    return candidates.lemmas.index(lemma) + 1 if lemma in candidates.lemmas else _NONE_OF_THESE
