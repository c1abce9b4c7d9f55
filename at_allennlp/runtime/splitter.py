"""A trained splitter: from running text to a treebank's own sentences, tokens and words."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy

from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.threads import in_background, in_parallel
from at_allennlp.sentence import Sentence
from at_allennlp.splitting.learnt.cutting import Cutter
from at_allennlp.splitting.learnt.features import (
    NOTHING,
    PARAGRAPH,
    SPACE,
    Alphabet,
    Characters,
    Described,
    rows_of,
)
from at_allennlp.splitting.rules.sentences import line_ends_before
from at_allennlp.splitting.rules.words import split_at_spaces
from at_allennlp.splitting.splitter import TextSplitter
from at_allennlp.words.packing import Packing

SETTINGS, KEYS, GRAPH = "settings.json", "keys.npy", "scores.onnx"
FOLDER = "splitter/"  # where an export has them

# All in characters.
_WINDOW, _MARGIN = 400, 20  # A window also sees its margins, which its neighbours decide.
_GROUP = 15_000  # what goes through the LSTM together, padding included


class Splitter(TextSplitter):
    """Labels each character with what it ends. `members` are the same in archives and exports."""

    is_learnt = True

    def __init__(self, members: Members) -> None:
        settings = members[SETTINGS]
        self._alphabet, self._keys = Alphabet(settings["alphabet"]), members[KEYS]
        self._cutter = Cutter(settings["rewrites"], settings["spaced_kinds"], settings["certain"])
        self._session = Session(members[GRAPH])

    def _split(self, text: str, language: str, split_at_lines: bool) -> Iterator[Sentence]:
        if not (runs := split_at_spaces(text)):
            return iter(())
        starts, ends = numpy.array(runs).T
        gaps = numpy.where(starts == numpy.roll(ends, 1), NOTHING, SPACE)
        for number, count in line_ends_before(text, runs).items():
            if count > 1 or split_at_lines:
                gaps[number : number + 1] = PARAGRAPH
        characters = Characters([text[start:end] for start, end in runs], gaps)
        described = self._alphabet.describe(characters)
        scores: Callable[[], numpy.ndarray] = partial(self._scores, described)
        if len(characters) > _GROUP:  # Meanwhile the caller tags the sentences before these.
            scores = in_background(scores)
        return self._cutter.sentences(text, characters.offsets(starts), described, scores)

    def _scores(self, described: Described) -> numpy.ndarray:
        rows = rows_of(described.keys, self._keys)
        paragraph_ends = (described.gaps_after == PARAGRAPH).nonzero()[0] + 1
        starts, ends, seen_starts, seen_ends = numpy.array(list(_windows(paragraph_ends))).T
        windows = Packing(seen_ends - seen_starts)
        places = numpy.arange(windows.size) + (seen_starts - windows.starts)[windows.owners]
        is_own = (starts[windows.owners] <= places) & (places < ends[windows.owners])

        def run(positions: numpy.ndarray, lengths: numpy.ndarray) -> numpy.ndarray:
            return self._session({"rows": rows[places[positions]], "lengths": lengths})

        return windows.in_groups(run, _GROUP, map_with=in_parallel)[is_own]


def _windows(paragraph_ends: numpy.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """The characters that each decides, and those that it sees. None crosses a paragraph's end."""
    for first, last in pairwise([0, *paragraph_ends.tolist()]):
        for start in range(first, last, _WINDOW):
            end = min(start + _WINDOW, last)
            yield start, end, max(start - _MARGIN, first), min(end + _MARGIN, last)
