"""Cutting a long annotated text into sentences."""

from collections.abc import Iterator
from itertools import pairwise

from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.formats.source import count_line_ends
from at_allennlp.sentence import Sentence
from at_allennlp.splitting.rules.sentences import Word, sentences_of

# A text up to this many words stays whole: it may be one sentence, which the rules would miscut.
_LONGEST_WHOLE_TEXT = 60


def sentences_in(document: Sentence) -> list[Sentence]:
    """Whole documents would give training few steps to learn in. No cut falls inside a span."""
    text, offsets = document.text, document.offsets
    if text is None or offsets is None or len(offsets) <= _LONGEST_WHOLE_TEXT:
        return [document]
    inside = {
        position
        for span in extract_spans(document.tags)
        for position in range(span.start + 1, span.end)
    }
    cuts, position = [0], 0
    for words in sentences_of(_words(text, offsets)):
        position += len(words)
        if position not in inside:
            cuts.append(position)
    return [
        Sentence(
            document.words[start:end],
            document.tags[start:end],
            document.line,
            offsets=offsets[start:end],
        )
        for start, end in pairwise(cuts)
    ]


def _words(text: str, offsets: list[tuple[int, int]]) -> Iterator[Word]:
    line = previous_end = 0
    for start, end in offsets:
        line += count_line_ends(text[previous_end:start])
        yield Word(text[start:end], start, end, line, attached=0 < start == previous_end)
        previous_end = end
