"""A treebank's text as characters with labels, varied anew for each epoch."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
import regex

from at_allennlp.formats.conllu.treebank_text import Token, WrittenSentence
from at_allennlp.splitting.learnt.cutting import (
    INSIDE,
    SEGMENT,
    SENTENCE,
    TOKEN,
    Rewrite,
    segments_of,
    whole_rewrite,
)
from at_allennlp.splitting.learnt.features import (
    LOWER,
    NOTHING,
    PARAGRAPH,
    SPACE,
    UPPER,
    Alphabet,
    Characters,
    Described,
    characters_of,
    folded,
)

# The shares of sentences that are written otherwise than in the treebank.
_TIGHT, _LOOSE, _CAPITALS, _LOWER_CASE = 0.3, 0.03, 0.02, 0.02
_LOST_PARAGRAPHS, _NEW_PARAGRAPHS = 0.3, 0.05
_MOVED = 0.5  # In a fixed order, a sentence's end could be known by the next one's words.
_STEMS_OF_A_PATTERN = 3  # A rewrite that is seen with fewer is for those alone.
_RAREST_SPACE = 0.01  # among the spaces within tokens; a rarer kind is a slip

_CLOSING = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}…]+")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}¿¡]+")
_SIGNS = regex.compile(r"\p{P}+")


class Example(NamedTuple):
    """The whole text, with each character's labels. `tags` are only there to learn from."""

    described: Described
    endings: numpy.ndarray
    rewrites: numpy.ndarray
    tags: numpy.ndarray


class Examples:
    """The training sentences, and what they show of the treebank's ways."""

    def __init__(self, sentences: Sequence[WrittenSentence]) -> None:
        self._sentences = sentences
        tokens = [token for sentence in sentences for token in sentence.tokens]
        self._segments = {
            (token.form, *token.words): segments_of(token.form, token.words) for token in tokens
        }
        self._stems: dict[Rewrite, set[str]] = defaultdict(set)
        for segments in self._segments.values():
            for text, rewrite in segments:
                if rewrite:
                    self._stems[rewrite].add(rewrite.stem_of(text) or "")
        # What is stored is sorted, as the corpus's order would tell of its sentences.
        self._stems = dict(sorted(self._stems.items()))
        self._labels = {rewrite: label for label, rewrite in enumerate([None, *self._stems])}
        self.rewrite_labels = len(self._labels)
        self._tags = {tag: label for label, tag in enumerate(sorted({t.upos for t in tokens}))}
        self.tag_labels = len(self._tags)

        counts: Counter[str] = Counter()
        for character, count in Counter(self._label(sentences)[0].texts).items():
            counts[folded(character)] += count
        self._seen = sorted(counts, key=lambda character: (-counts[character], character))
        self._alphabet = Alphabet(self._seen)
        self.original = self._example(sentences)

    def varied(self, draw: random.Random) -> Example:
        return self._example([_varied(each, draw) for each in _reordered(self._sentences, draw)])

    def settings(self) -> dict[str, Any]:
        """What a `Splitter` needs beside its network."""
        rewrites = [
            (rewrite, sorted(stems) if len(stems) < _STEMS_OF_A_PATTERN else None)
            for rewrite, stems in self._stems.items()
        ]
        return {
            "alphabet": self._seen,
            "rewrites": rewrites,
            "spaced_kinds": self._spaced_kinds(),
            "certain": self._certain_rewrites(),
        }

    def _certain_rewrites(self) -> list[Rewrite]:
        """The network may see too little of a rare contraction to trust it."""
        tokens = [token for sentence in self._sentences for token in sentence.tokens]
        counts = Counter(whole_rewrite(t.form, t.words) for t in tokens if len(t.words) > 1)
        forms = Counter(folded(token.form) for token in tokens)
        return sorted(each for each, count in counts.items() if 1 < count == forms[each.old])

    def _spaced_kinds(self) -> list[tuple[int, int]]:
        described, endings, *_ = self.original
        places = numpy.flatnonzero((described.gaps_after == SPACE) & (endings == INSIDE))
        kinds = numpy.where(described.kinds == UPPER, LOWER, described.kinds)
        counts = Counter(zip(kinds[places].tolist(), kinds[places + 1].tolist()))
        cases = {LOWER: [LOWER, UPPER]}
        return [
            (left, right)
            for (first, second), count in sorted(counts.items())
            if count > max(1, _RAREST_SPACE * len(places))
            for left in cases.get(first, [first])
            for right in cases.get(second, [second])
        ]

    def _example(self, sentences: Sequence[WrittenSentence]) -> Example:
        characters, labels = self._label(sentences)
        rows = numpy.zeros((len(characters), 3), numpy.int64)
        rows[list(labels)] = list(labels.values())
        return Example(self._alphabet.describe(characters), *rows.T)

    def _label(
        self, sentences: Sequence[WrittenSentence]
    ) -> tuple[Characters, dict[int, tuple[int, int, int]]]:
        """The labels are by place, for the characters that end anything."""
        runs, gaps, labels = [], [], {}
        gap, last = PARAGRAPH, -1
        for sentence in sentences:
            gap = PARAGRAPH if sentence.starts_paragraph else gap
            for token in sentence.tokens:
                tag = self._tags[token.upos]
                segments = self._segments.get((token.form, *token.words))
                for text, rewrite in segments or segments_of(token.form, token.words):
                    for number, run in enumerate(text.split()):
                        runs.append(run)
                        gaps.append(SPACE if number else gap)
                        last += len(characters_of(run))
                    label, gap = self._labels.get(rewrite, 0), NOTHING
                    labels[last] = SEGMENT, label, tag
                labels[last] = TOKEN, label, tag
                gap = SPACE if token.space_after else NOTHING
            labels[last] = SENTENCE, label, tag
        return Characters(runs, gaps), labels


def _reordered(sentences: Sequence[WrittenSentence], draw: random.Random) -> list[WrittenSentence]:
    """Some sentences change places, while the paragraphs begin where they did."""
    places = [place for place in range(len(sentences)) if draw.random() < _MOVED]
    reordered = list(sentences)
    for place, source in zip(places, draw.sample(places, len(places))):
        reordered[place] = sentences[place]._replace(tokens=sentences[source].tokens)
    return reordered


def _varied(sentence: WrittenSentence, draw: random.Random) -> WrittenSentence:
    tokens, spacing, casing = sentence.tokens, draw.random(), draw.random()
    if spacing < _TIGHT:
        tokens = _tightened(tokens)
    elif spacing < _TIGHT + _LOOSE:
        tokens = _loosened(tokens)
    if casing < _CAPITALS + _LOWER_CASE:
        recase = str.upper if casing < _CAPITALS else str.lower
        tokens = [t._replace(form=recase(t.form), words=list(map(recase, t.words))) for t in tokens]
    chance = 1 - _LOST_PARAGRAPHS if sentence.starts_paragraph else _NEW_PARAGRAPHS
    return sentence._replace(tokens=tokens, starts_paragraph=draw.random() < chance)


def _tightened(tokens: list[Token]) -> list[Token]:
    """With punctuation set as in ordinary text, which some treebanks never show."""
    tight = list(tokens)
    is_in_quotes = False
    for place, token in enumerate(tokens):
        is_quote = token.form == '"'
        if place and (_CLOSING.fullmatch(token.form) or (is_quote and is_in_quotes)):
            tight[place - 1] = tight[place - 1]._replace(space_after=False)
        elif place + 1 < len(tokens) and (_OPENING.fullmatch(token.form) or is_quote):
            tight[place] = token._replace(space_after=False)
        is_in_quotes ^= is_quote
    return tight


def _loosened(tokens: list[Token]) -> list[Token]:
    """With spaces around punctuation."""
    is_sign = [bool(_SIGNS.fullmatch(token.form)) for token in tokens]
    return [
        token._replace(space_after=True) if any(is_sign[place : place + 2]) else token
        for place, token in enumerate(tokens)
    ]
