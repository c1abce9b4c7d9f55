"""A trained splitter: from running text to a treebank's own sentences, tokens and words."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy

from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.threads import in_parallel
from at_allennlp.sentence import Sentence
from at_allennlp.splitting.learnt.cutting import Cutter
from at_allennlp.splitting.learnt.features import (
    NOTHING,
    PARAGRAPH,
    SPACE,
    Alphabet,
    Characters,
    rows_of,
)
from at_allennlp.splitting.rules.sentences import Word
from at_allennlp.words.packing import Packing

SETTINGS, KEYS, GRAPH = "settings.json", "keys.npy", "scores.onnx"
FOLDER = "splitter/"  # where an export has them

# All in characters. A block must be longer than the longest sentence.
_BLOCK = 30_000
_WINDOW, _MARGIN = 400, 40  # A window also sees its margins, which its neighbours decide.
_GROUP = 6_000  # what goes through the LSTM together, padding included


class Splitter:
    """Labels each character with what it ends. `members` are the same in archives and exports."""

    def __init__(self, members: Members) -> None:
        settings = members[SETTINGS]
        self._alphabet, self._keys = Alphabet(settings["alphabet"]), members[KEYS]
        self._cutter = Cutter(settings["rewrites"], settings["spaced_kinds"], settings["certain"])
        self._session = Session(members[GRAPH])

    def sentences(self, runs: Iterable[Word], split_at_lines: bool = False) -> Iterator[Sentence]:
        """`runs` are the parts of the text between spaces."""
        waiting = Characters()
        previous = Word("", 0, 0, 0, attached=False)
        for run in runs:
            gap = NOTHING if run.start == previous.end else SPACE
            if run.line - previous.line >= (1 if split_at_lines else 2):
                gap = PARAGRAPH
            waiting.add(run.text, gap, run.start, run.line)
            previous = run
            if len(waiting) >= _BLOCK:
                # What follows could still change the last sentences, so they wait for it.
                settled = [each for each in self._cut(waiting) if each[1] < len(waiting) - _MARGIN]
                yield from (sentence for sentence, _ in settled)
                waiting.drop(settled[-1][1] if settled else 0)
        if waiting:
            yield from (sentence for sentence, _ in self._cut(waiting))

    def _cut(self, characters: Characters) -> Iterator[tuple[Sentence, int]]:
        described = self._alphabet.describe(characters)
        rows = rows_of(described.keys, self._keys)
        paragraph_ends = (described.gaps_after == PARAGRAPH).nonzero()[0] + 1
        starts, ends, seen_starts, seen_ends = numpy.array(list(_windows(paragraph_ends))).T
        windows = Packing(seen_ends - seen_starts)
        places = numpy.arange(windows.size) + (seen_starts - windows.starts)[windows.owners]
        is_own = (starts[windows.owners] <= places) & (places < ends[windows.owners])

        def run(positions: numpy.ndarray, lengths: numpy.ndarray) -> numpy.ndarray:
            return self._session({"rows": rows[places[positions]], "lengths": lengths})

        scores = windows.in_groups(run, _GROUP, map_with=in_parallel)
        return self._cutter.sentences(characters, described, scores[is_own])


def _windows(paragraph_ends: numpy.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """The characters that each decides, and those that it sees. None crosses a paragraph's end."""
    for first, last in pairwise([0, *paragraph_ends.tolist()]):
        for start in range(first, last, _WINDOW):
            end = min(start + _WINDOW, last)
            yield start, end, max(start - _MARGIN, first), min(end + _MARGIN, last)
