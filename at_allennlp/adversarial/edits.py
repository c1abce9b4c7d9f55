"""The adversaries that edit a sentence's text. Each works word for word, so labels stay aligned."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Optional

from allennlp.common import Registrable
from allennlp.common.checks import ConfigurationError

from at_allennlp.data.fields import SentenceField
from at_allennlp.decoding.labels import Tags
from at_allennlp.formats.labels.schemes import OUTSIDE, extract_spans
from at_allennlp.sentence import ARCS, LEMMAS
from at_allennlp.words import spelling
from at_allennlp.words.spelling import normalize, normalize_all

_FEWEST_OUTSIDE = 1 / 3  # of the words, in a column of entities
_without_accents = lru_cache(maxsize=50_000)(spelling.without_accents)


class Draft:
    """A copy of a sentence, to edit. `columns` has its gold values, and is empty for plain text.

    The model gets no word vector for the positions in `hidden`, only their characters.
    """

    def __init__(self, words: Sequence[str], columns: Mapping[str, Tags]) -> None:
        self.words = normalize_all(words)
        self.columns = {name: list(values) for name, values in columns.items()}
        self.hidden: set[int] = set()

    def respell(self, position: int, word: str) -> None:
        """Change a word. Its lemma becomes unknown, unless only the case differs."""
        old = self.words[position]
        if not word or word == old:
            return
        new = normalize(word)
        # No rule leads from a misspelt word to its lemma, and none should be learnt.
        if LEMMAS in self.columns and new.lower() != old.lower():
            self.columns[LEMMAS][position] = None
        self.words[position] = new

    def respell_all(self, change: Callable[[str], str]) -> None:
        for position, word in enumerate(self.words):
            self.respell(position, change(word))


def _checked(rate: float) -> float:
    if not 0 <= rate <= 1:
        raise ConfigurationError(f"An edit's rate is {rate}; it must be from 0 to 1.")
    return rate


class TextEdit(Registrable):
    """An adversary on the text. `rate` is the share of sentences, or of words, that it edits.

    It draws from Python's `random`, which the run seeds and saves.
    """

    def __init__(self, rate: float) -> None:
        self.rate = _checked(rate)

    def prepare(self, sentences: Sequence[SentenceField], span_columns: Sequence[str]) -> None:
        """Called once, with the training sentences and the names of their columns of spans."""

    def apply(self, draft: Draft) -> None:
        raise NotImplementedError

    def _strikes(self) -> bool:
        return random.random() < self.rate


@TextEdit.register("case")
class ChangeCase(TextEdit):
    """Writes a share of the sentences in capitals, in lower case, or with initial capitals."""

    def __init__(self, rate: float = 0.3) -> None:
        super().__init__(rate)
        self._dotted_i = False

    def prepare(self, sentences: Sequence[SentenceField], span_columns: Sequence[str]) -> None:
        # A foreign name or two does not make a corpus Turkish.
        dotless = sum("ı" in "".join(sentence.words) for sentence in sentences)
        self._dotted_i = dotless > len(sentences) / 4

    def apply(self, draft: Draft) -> None:
        if self._strikes():
            (change,) = random.choices([spelling.upper, spelling.lower, spelling.title], [3, 3, 1])
            draft.respell_all(lambda word: change(word, self._dotted_i))


@TextEdit.register("accents")
class DropAccents(TextEdit):
    """Writes a share of the sentences without accents, strokes or optional vowel points."""

    def __init__(self, rate: float = 0.2) -> None:
        super().__init__(rate)

    def apply(self, draft: Draft) -> None:
        if self._strikes():
            draft.respell_all(_without_accents)


@TextEdit.register("typos")
class MakeTypos(TextEdit):
    """Drops, doubles, swaps or replaces a letter in a share of the words."""

    def __init__(self, rate: float = 0.1) -> None:
        super().__init__(rate)

    def apply(self, draft: Draft) -> None:
        for position, word in enumerate(draft.words):
            if self._strikes():
                draft.respell(position, spelling.with_typo(word, draft.words))


@TextEdit.register("typography")
class ChangeTypography(TextEdit):
    """Gives a share of the sentences other forms of their quotes, apostrophes and dashes."""

    def __init__(self, rate: float = 0.1) -> None:
        super().__init__(rate)

    def apply(self, draft: Draft) -> None:
        if self._strikes():
            draft.respell_all(spelling.with_other_marks)


@TextEdit.register("hide")
class HideVectors(TextEdit):
    """Hides the vectors of a share of the words, so that spelling and context must do.

    `plain_rate` is the share in plain text, where the model learns only from what it is denied.
    """

    def __init__(self, rate: float = 0.1, plain_rate: float = 0.3) -> None:
        super().__init__(rate)
        self._plain_rate = _checked(plain_rate)

    def apply(self, draft: Draft) -> None:
        rate = self.rate if draft.columns else self._plain_rate
        draft.hidden.update(place for place in range(len(draft.words)) if random.random() < rate)


def _is_mostly_outside(sentences: Sequence[SentenceField], column: str) -> bool:
    """Chunks cover nearly every word, and swapping them would leave no grammar to learn."""
    tags = [tag for sentence in sentences for tag in sentence.columns[column] if tag]
    return tags.count(OUTSIDE) > _FEWEST_OUTSIDE * len(tags)


@TextEdit.register("swap")
class SwapSpans(TextEdit):
    """Replaces a share of the spans by others of the same kind and length from the training set.

    `column` is by default the last column of entities. New words bring their own tags and lemmas.
    """

    def __init__(self, rate: float = 0.3, column: Optional[str] = None) -> None:
        super().__init__(rate)
        self._column = column
        self._span_columns: Sequence[str] = ()
        self._donors: dict[tuple[str, int], list[tuple[SentenceField, int]]] = {}

    def prepare(self, sentences: Sequence[SentenceField], span_columns: Sequence[str]) -> None:
        if self._column not in (None, *span_columns):
            raise ConfigurationError(
                f"The edit swap has the column {self._column!r}, which holds no spans. "
                f"Those that do: {', '.join(span_columns) or 'none'}."
            )
        self._span_columns = span_columns
        of_entities = [name for name in span_columns if _is_mostly_outside(sentences, name)]
        self._column = self._column or next(reversed(of_entities), None)
        # Each distinct span once, so that rare names come up as often as common ones.
        distinct: dict[tuple[str, int], dict] = defaultdict(dict)
        for sentence in sentences:
            for label, start, end in self._whole_spans(sentence.columns):
                distinct[label, end - start][tuple(sentence.words[start:end])] = sentence, start
        self._donors = {kind: list(found.values()) for kind, found in distinct.items()}

    def apply(self, draft: Draft) -> None:
        for label, start, end in self._whole_spans(draft.columns):
            donors = self._donors.get((label, end - start))
            if donors and self._strikes():
                donor, first = random.choice(donors)
                source = slice(first, first + end - start)
                draft.words[start:end] = map(normalize, donor.words[source])
                for name in draft.columns.keys() - {*self._span_columns, ARCS}:
                    draft.columns[name][start:end] = donor.columns[name][source]

    def _whole_spans(self, columns: Mapping[str, Tags]) -> Iterable[tuple[str, int, int]]:
        """Beside an unknown tag, a span may be only a part of one."""
        tags = columns.get(self._column or "", ())
        for span in extract_spans(tags):
            if None not in tags[max(span.start - 1, 0) : span.end + 1]:
                yield span
