"""The lemmas worth considering for a word, each described by a few facts for a model to weigh."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, Optional

import numpy

from at_allennlp.decoding.lemmas import facts
from at_allennlp.decoding.lemmas.guesser import Chances, EndingGuesser, PrefixGuesser
from at_allennlp.decoding.lemmas.rules import (
    ADDRESS,
    KEEP,
    Ending,
    MarkEdit,
    Rule,
    Swap,
    bare,
    case_shape,
    casings,
    letters,
    mark_edit,
    with_marks,
    with_same_numbers,
)
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.words.packing import Packing, softmax
from at_allennlp.words.spelling import lower, title

# A word seen this often has only the lemmas that it was seen with.
_WELL_KNOWN = 3
_MOST_NEW_LEMMAS = 3
_LONGEST_WORD = 100  # Beyond this, a word is its own lemma.
_REMEMBERED_WORDS = 100_000
# If this share of entries give a lower-case word a lemma with capitals, new words may get one too.
_CAPITALIZED_SHARE = 0.005
_DOTLESS_SHARE = 0.05  # If this share of entries have an ı, its capital is I, as in Turkish.

_Counts = dict[str, int]  # by lemma
_Found = dict[str, bytes]  # each lemma, with the facts of the edit that reached it
_UNSEEN: _Counts = {}
_NONE_OF_THESE = 0  # each word's first option


class Candidates(NamedTuple):
    """`facts` has the facts of "none of these", and then those of each lemma."""

    lemmas: list[str]
    facts: bytes  # empty if the one lemma is settled


class _Guess(NamedTuple):
    """A rule, laid out so that trying it costs one slice and one look-up."""

    start: int  # letters taken from the front
    stop: Optional[int]  # and from the end, as a slice has it
    bare_prefix: str
    bare_suffix: str
    prefix: str
    suffix: str
    marks: MarkEdit
    affix_facts: bytes
    all_facts: bytes  # with those of the marks


class _KnownLemma(NamedTuple):
    times: int
    tag: str  # its commonest
    facts: bytes
    shape: int


def collect_entries(examples: Iterable[tuple[str, str, str]]) -> list[list[Any]]:
    """From each word's (word, lemma, tag): all that a `LemmaLexicon` needs, as plain data."""
    entries = [
        [word, lemma, tag, count, *Rule.between(lower(word), lower(lemma))]
        for (word, lemma, tag), count in Counter(examples).items()
        if max(len(word), len(lemma)) <= _LONGEST_WORD
    ]
    return in_stored_order(entries)


def in_stored_order(entries: Iterable[list[Any]]) -> list[list[Any]]:
    """The commonest first, and then by spelling, as the corpus's order would show its sentences."""
    return sorted(entries, key=lambda entry: (-entry[3], entry[:3]))


class LemmaLexicon:
    """Offers a word the lemmas it was seen with, known lemmas that an edit reaches, and new ones.

    In training a word's own occurrence is left out of every count, so that a word seen once looks
    as an unseen one will, and the model learns how far to trust each fact. `size` is the number
    of facts, and `certainty` how often a settled lemma is right.
    """

    def __init__(self, entries: list[list[Any]]) -> None:
        self._by_word: dict[str, _Counts] = defaultdict(dict)
        self._by_lower: dict[str, _Counts] = defaultdict(dict)
        self._rule_of: dict[tuple[str, str], tuple[Swap, int]] = {}  # a prefix, an ending's number
        self._dotted_i = sum("ı" in word for word, *_ in entries) > _DOTLESS_SHARE * len(entries)
        counted = {}  # Trained models number their facts by these, in which every I is an i.
        numbers = {Ending(KEEP, ()): 0}
        tags: dict[str, dict[str, int]] = defaultdict(dict)
        for word, lemma, tag, count, prefix, (suffix, marks) in entries:
            lowered = lower(word, self._dotted_i)
            for seen in (self._by_word[word], self._by_lower[lowered]):
                seen[lemma] = seen.get(lemma, 0) + count
            tags[lemma][tag] = tags[lemma].get(tag, 0) + count
            ending = Ending(Swap(*suffix), tuple(map(tuple, marks)))
            self._rule_of[lowered, lemma] = Swap(*prefix), numbers.setdefault(ending, len(numbers))
            counted[lower(word), lemma] = Swap(*prefix), ending
        self._by_fold = {lowered.casefold(): lowered for lowered in reversed(self._by_lower)}
        self._endings = list(numbers)
        rules = [(word, *rule) for (word, _), rule in self._rule_of.items()]
        self._ids = facts.FactIds(counted.values(), (entry[2] for entry in entries))
        self._mark_facts = cache(self._ids.of_marks)
        # A cached method would make a cycle, and keep a dropped lexicon in memory.
        self._guess_of = cache(partial(_lay_out, self._endings, self._ids))
        self.facts = self._ids.meanings
        self.size, self.certainty = self._ids.size, _measure_certainty(self._by_word.values())

        self._known: dict[str, _KnownLemma] = {}
        self._spellings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for lemma, counts in tags.items():
            times, tag = sum(counts.values()), max(counts, key=counts.__getitem__)
            self._known[lemma] = _KnownLemma(
                times, tag, self._ids.of_lemma(times, tag), case_shape(lemma)
            )
            lowered = lower(lemma, self._dotted_i)
            self._spellings[bare(lowered).replace("ß", "ss")].append((lemma, lowered))
        capitalized = sum(word.islower() and not lemma.islower() for word, lemma, *_ in entries)
        self._capitalizes = capitalized > _CAPITALIZED_SHARE * len(entries)

        self._prefixes = PrefixGuesser((word, prefix) for word, prefix, _ in rules)
        self._guesser = EndingGuesser(self._endings, ((word, ending) for word, _, ending in rules))
        self._guesses = {
            ("", key): self._paired("", each) for key, each in self._guesser.chances.items()
        }
        self._remembered: dict[Optional[str], dict[str, Candidates]] = defaultdict(dict)

    def candidates(self, word: str, own_lemma: Optional[str] = None) -> Candidates:
        """`own_lemma` is the occurrence to leave out, if this is a training word."""
        remembered = self._remembered[own_lemma]
        found = remembered.get(word)
        if found is None:
            if len(remembered) > _REMEMBERED_WORDS:
                remembered.clear()
            found = remembered[word] = self._find(word, own_lemma)
        return found

    def _find(self, word: str, own: Optional[str]) -> Candidates:
        if word not in self._by_word and ADDRESS.search(word):
            return Candidates([word], b"")
        word, lowered = self._as_known(word)
        seen, any_case = self._by_word.get(word, _UNSEEN), self._by_lower.get(lowered, _UNSEEN)
        if own in any_case:  # An adversary may have changed the word's case.
            seen, any_case = _less_one(seen, own), _less_one(any_case, own)
        else:
            own = None
        is_rare = not seen or sum(seen.values()) < _WELL_KNOWN
        if not is_rare and len(seen) == 1:
            return Candidates(list(seen), b"")

        found: _Found = {}
        if is_rare and len(word) <= _LONGEST_WORD:
            found = self._follow(word, lowered, own, is_new=not any_case)
            if not word.isalpha():
                mended = ((with_same_numbers(word, lemma), edit) for lemma, edit in found.items())
                found = {lemma: edit for lemma, edit in mended if lemma}
        for lemma in any_case if is_rare else seen:
            if lemma not in found:
                found[lemma] = self._guess_of(*self._rule_of[lowered, lemma]).all_facts
        if is_rare:
            is_plain = word == lowered and (any_case or not self._capitalizes)
            for lemma in (word,) if is_plain else casings(word, lowered, self._dotted_i):
                if lemma not in found:
                    found[lemma] = found.get(lowered) or self._guess_of(KEEP, 0).all_facts
        shape = 0 if word == lowered else case_shape(word)
        return Candidates(list(found), self._describe(found, shape, seen, any_case, own))

    def _as_known(self, word: str) -> tuple[str, str]:
        """The word and its lower case, with the ß or ss, and the i or ı, that training gave it."""
        lowered = lower(word, self._dotted_i)
        known = self._by_fold.get(lower(word).casefold())
        if known is None or lowered in self._by_lower:
            return word, lowered
        return (known, title(known, self._dotted_i), word, word)[case_shape(word)], known

    def _follow(self, word: str, lowered: str, own: Optional[str], is_new: bool) -> _Found:
        """The lemmas that the likeliest rules make, and known ones with any rule's letters."""
        stripped = bare(lowered)
        spelled = lowered if len(stripped) == len(lowered) else letters(lowered)
        found: _Found = {}
        for rank, guess in enumerate(self._guess(lowered, stripped, own if is_new else None)):
            start, stop, bare_prefix, bare_suffix, prefix, suffix, marks, affixes, edit = guess
            if start and start - (stop or 0) > len(stripped):  # The two ends would overlap.
                continue
            reached = bare_prefix + stripped[start:stop] + bare_suffix
            known = self._spellings.get(reached.replace("ß", "ss"), ())
            if not known and rank >= _MOST_NEW_LEMMAS:
                continue
            stem = spelled[start:stop]
            text = prefix + (stem if isinstance(stem, str) else "".join(stem)) + suffix
            for lemma, target in known:
                if lemma not in found and (lemma != own or self._known[lemma].times > 1):
                    accents = (
                        () if text.casefold() == target.casefold() else mark_edit(text, target)
                    )
                    found[lemma] = affixes + self._mark_facts(accents)
            if text and rank < _MOST_NEW_LEMMAS:
                text = with_marks(text, marks) if marks else text
                for lemma in (text,) if word == lowered else casings(word, text, self._dotted_i):
                    if lemma not in found:
                        found[lemma] = edit
        return found

    def _guess(self, lowered: str, stripped: str, left_out: Optional[str]) -> list[_Guess]:
        beginning = self._prefixes.key_of(stripped)
        if left_out is not None:
            ending = self._rule_of[lowered, left_out][1]
            return self._paired(beginning, self._guesser.without(lowered, ending))
        key = beginning, self._guesser.key_of(lowered)
        if key not in self._guesses:
            self._guesses[key] = self._paired(beginning, self._guesser.chances.get(key[1], []))
        return self._guesses[key]

    def _paired(self, beginning: str, endings: Chances) -> list[_Guess]:
        pairs = self._prefixes.pair(beginning, endings)
        return [self._guess_of(prefix, end, facts.likelihood(p)) for p, prefix, end in pairs]

    def _describe(
        self, found: _Found, shape: int, seen: _Counts, any_case: _Counts, own: Optional[str]
    ) -> bytes:
        level = facts.level(sum(seen.values())) if seen else 0
        any_case_level = facts.level(sum(any_case.values())) if any_case else 0
        as_spelled, in_any_case = facts.SEEN[level], facts.SEEN_ANY_CASE[any_case_level]
        case, never = facts.CASE[shape], as_spelled[0] + in_any_case[0]
        parts = [facts.NONE_OF_THESE[any_case_level]]
        for lemma, edit in found.items():
            uses = never
            if lemma in any_case:
                uses = as_spelled[facts.level(seen.get(lemma, 0))]
                uses += in_any_case[facts.level(any_case[lemma])]
            known = self._known.get(lemma)
            if known is None:
                parts += edit, uses, facts.NEW_LEMMA, case[case_shape(lemma)]
            else:
                times, tag, as_lemma, lemma_shape = known
                as_lemma = self._ids.of_lemma(times - 1, tag) if lemma == own else as_lemma
                parts += edit, uses, as_lemma, case[lemma_shape]
        return b"".join(parts)


def _lay_out(
    endings: list[Ending],
    ids: facts.FactIds,
    prefix: Swap,
    ending: int,
    likelihood: int = facts.UNGUESSED,
) -> _Guess:
    suffix, marks = endings[ending]
    ends = bare(prefix.new), bare(suffix.new), prefix.new, suffix.new
    affixes = ids.of_affixes(prefix, suffix, likelihood)
    edit = affixes + ids.of_marks(marks)
    return _Guess(len(prefix.old), -len(suffix.old) or None, *ends, marks, affixes, edit)


def _less_one(counts: _Counts, key: Optional[str]) -> _Counts:
    lessened = {lemma: count - (lemma == key) for lemma, count in counts.items()}
    return {lemma: count for lemma, count in lessened.items() if count}


def _measure_certainty(words: Iterable[_Counts]) -> float:
    """How often a settled lemma is right, leaving each training word out in turn."""
    right = wrong = 1
    for seen in words:
        counts = sorted(seen.values())
        if len(counts) == 1 and counts[0] > _WELL_KNOWN:
            right += counts[0]
        elif len(counts) == 2 and counts[0] == 1 and counts[1] >= _WELL_KNOWN:
            wrong += 1
    return right / (right + wrong)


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
        packed = [found.facts for found in self.candidates]
        sizes = numpy.array(list(map(len, packed))) // (facts.FACTS * numpy.intc().itemsize)
        self.open_words = numpy.flatnonzero(sizes)
        self.options = Packing(sizes[self.open_words])
        self.width = int(self.options.lengths.max(initial=2))
        places = numpy.frombuffer(b"".join(packed), numpy.intc).reshape(-1, facts.FACTS)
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
