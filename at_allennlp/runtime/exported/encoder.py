"""A frozen encoder in 8 bits, as it runs both in training and in an export."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy
from more_itertools import constrained_batches

from at_allennlp.runtime.context import Encoder, Respell, Texts, excerpts_of
from at_allennlp.runtime.exported.container import Members, release_pages
from at_allennlp.runtime.exported.sessions import Session
from at_allennlp.runtime.threads import in_parallel
from at_allennlp.words.packing import Packing
from at_allennlp.words.pieces import Pieces, open_tokenizer

FOLDER = "encoder"
CONTEXT_SETTINGS, PROJECTION = "context/settings.json", "context/projection.onnx"

_BATCH_PIECES = 300  # More would no longer fit the processor's caches.


class RoundedEncoder(Encoder):
    """Windows pass through the graphs end to end, so none is padded or depends on another."""

    def __init__(self, members: Members) -> None:
        self.settings = settings = members[f"{FOLDER}/settings.json"]
        self.width = settings["width"]
        self._split = open_tokenizer(members, FOLDER)
        self._rows, self._steps = members[f"{FOLDER}/rows.npy"], members[f"{FOLDER}/steps.npy"]
        depths = range(max(settings["layers"]) + 1)
        self._embed, *self._layers = (Session(members[f"{FOLDER}/layer_{n}.onnx"]) for n in depths)

    def split(self, words: Sequence[str]) -> Pieces:
        pieces = self._split(words)
        # A word such as `<s>` is text, and so is one with no pieces.
        pieces.ids[numpy.isin(pieces.ids, self.settings["special"])] = self.settings["unknown"]
        return pieces

    def read(self, windows: list[numpy.ndarray]) -> Iterator[numpy.ndarray]:
        batches = list(constrained_batches(windows, _BATCH_PIECES, strict=False))
        return chain.from_iterable(in_parallel(self._read_batch, batches))

    def _read_batch(self, windows: Sequence[numpy.ndarray]) -> list[numpy.ndarray]:
        opening, closing = self.settings["frame"]
        ids = numpy.concatenate([part for own in windows for part in ([opening], own, [closing])])
        framed = Packing([len(own) + 2 for own in windows])
        positions = numpy.arange(framed.size) - framed.starts[framed.owners]
        rows = self._rows[ids] * self._steps[ids, None]
        release_pages(self._rows)
        states = [self._embed({"rows": rows, "positions": positions})]  # each (pieces, size)
        for layer in self._layers:
            states.append(layer({"states": states[-1], "lengths": framed.lengths}))
        chosen = self.settings["layers"]
        mean = sum(states[depth] for depth in chosen) / numpy.float32(len(chosen))
        return [own[1:-1] for own in numpy.split(mean, framed.starts[1:])]


class ExportedContext:
    """An exported model's contextual input: the encoder's states, on the model's own axes."""

    def __init__(self, members: Members) -> None:
        settings = members[CONTEXT_SETTINGS]
        self.reads_neighbours, self._recase = settings["neighbours"], settings["recase"]
        self._encoder = RoundedEncoder(members)
        self._projection = Session(members[PROJECTION])

    def __call__(self, texts: Texts, respell: Respell) -> numpy.ndarray:
        """(words, size), with the sentences end to end."""
        excerpts = excerpts_of(texts, respell, self.reads_neighbours, self._recase)
        states = self._encoder.states(excerpts)
        return self._projection({"states": numpy.concatenate(states, dtype=numpy.float32)})
