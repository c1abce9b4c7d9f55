"""The registered embedder of contextual states."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import TokenEmbedder

from at_allennlp.errors import InputError
from at_allennlp.files import read_json, write_json
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.modules.inputs.context.encoder import STAND_IN, FrozenEncoder
from at_allennlp.modules.inputs.context.states import Excerpt, States
from at_allennlp.modules.run_files import CONTEXT, stored_folder, write_once
from at_allennlp.sentence import Sentence
from at_allennlp.words.spelling import normalize

_SOURCE, _PROJECTION = "source.json", "projection.npy"
# Its states tell one encoder from another, whatever folder it comes from.
_PROBE = "The river crossed Lyon in 1998 .".split()
_PROBE_SIZE, _PROBE_LIKENESS = 32, 0.98
_SENTENCES_TO_PROJECT = 1_000

Texts = Sequence[Sequence[str]]
Respell = Callable[[Sequence[str]], Sequence[str]]


@TokenEmbedder.register("contextual_states")
class ContextualStates(TokenEmbedder):
    """Gives each word its state in a frozen Hugging Face encoder, cut to `output_dim` dimensions.

    The state is the mean of `layers`, and no higher layer runs. `revision` is a commit, tag or
    branch; afterwards the attribute holds the commit that was used. With `neighbours`, and training
    files that mark their documents, a sentence is read together with those around it.

    The encoder is no part of the weights. While `keeps_states`, what it gives is kept on disk.
    """

    _anchor: torch.Tensor

    def __init__(
        self,
        model_name: str = "FacebookAI/xlm-roberta-base",
        layers: Optional[list[int]] = None,
        output_dim: int = 384,
        revision: Optional[str] = None,
        neighbours: bool = True,
        examples: Sequence[Sentence] = (),
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        self.model_name, self.revision = model_name, revision
        self.layers = [8] if layers is None else layers
        if not self.layers or min(self.layers) < 1:
            raise ConfigurationError(f"layers is {layers}; list one or more, counting from 1.")
        if output_dim < 1:
            raise ConfigurationError(f"output_dim is {output_dim}; it must be at least 1.")
        self.keeps_states = False
        self._encoder: Optional[FrozenEncoder] = None
        self._probe: Optional[list[float]] = None

        def write(folder: Path) -> None:
            self._write([each.words for each in examples], neighbours, output_dim, folder)

        write_once(stored_folder(serialization_dir, CONTEXT), write, self._read)
        # The states come from the host. This follows the model, and tells where they go.
        self.register_buffer("_anchor", torch.zeros(1), persistent=False)

    def _write(self, texts: Texts, neighbours: bool, size: int, folder: Path) -> None:
        if not texts:
            raise ConfigurationError('contextual_states needs a config of type "tagging".')
        encoder = self._loaded_encoder()
        source = {
            "revision": encoder.commit,
            "probe": _probe_of(encoder),
            "origin": _origin(encoder),
            "neighbours": neighbours and any(isinstance(each, WordsInPassage) for each in texts),
        }
        write_json(folder / _SOURCE, source)
        self._take_source(source)
        self._states.keep(self._excerpts(texts, list))
        sample = texts[:: 1 + len(texts) // _SENTENCES_TO_PROJECT]
        states = numpy.concatenate(self._states.of(self._excerpts(sample, list), keep=True))
        numpy.save(folder / _PROJECTION, _projection(states.astype(numpy.float32), size))

    def _read(self, folder: Path) -> None:
        self._take_source(read_json(folder / _SOURCE) or {})
        projection = torch.from_numpy(numpy.load(folder / _PROJECTION))
        self._weight, self._bias = projection[:-1], projection[-1]

    def _take_source(self, source: dict[str, Any]) -> None:
        self.revision, self._probe = source["revision"], source["probe"]
        self.reads_neighbours: bool = source["neighbours"]
        self._states = States([source["origin"], self.layers], self._loaded_encoder)

    def _loaded_encoder(self) -> FrozenEncoder:
        if self._encoder is None:
            encoder = FrozenEncoder(self.model_name, self.revision, self.layers)
            if self._probe and not _are_alike(self._probe, _probe_of(encoder)):
                at = f" at revision {self.revision}" if self.revision else ""
                raise InputError(
                    f"{encoder.source} is not the encoder that this model was trained with, which "
                    f"was {self.model_name}{at}. Set {STAND_IN} to a folder that holds that one."
                )
            self._encoder = encoder
        return self._encoder

    def keep(self, texts: Texts, respell: Respell) -> None:
        """Work out these sentences' states now, and then give the encoder's memory back."""
        self._states.keep(self._excerpts(texts, respell))
        self.keeps_states, self._encoder = True, None

    def _excerpts(self, texts: Texts, respell: Respell) -> list[Excerpt]:
        spelled: dict[int, tuple[str, ...]] = {}
        excerpts = []
        for words in texts:
            passage, start = words, 0
            if self.reads_neighbours and isinstance(words, WordsInPassage):
                passage, start = words.passage, words.start
            if id(passage) not in spelled:
                spelled[id(passage)] = tuple(respell(list(map(normalize, passage))))
            excerpts.append(Excerpt(spelled[id(passage)], start, start + len(words)))
        return excerpts

    def get_output_dim(self) -> int:
        return len(self._bias)

    def forward(self, texts: Texts, respell: Respell = list) -> torch.Tensor:
        """(words, size), with the sentences end to end."""
        states = self._states.of(self._excerpts(texts, respell), self.keeps_states)
        flat = torch.from_numpy(numpy.concatenate(states)).float()
        return torch.addmm(self._bias, flat, self._weight).float().to(self._anchor.device)


def _projection(states: numpy.ndarray, size: int) -> numpy.ndarray:
    """Standardises, and keeps the `size` principal axes. The last row is the bias."""
    # A corpus of a few words has next to no variance; do not blow other words up.
    mean, spread = states.mean(0), states.std(0).clip(min=0.01)
    standardized = (states - mean) / spread
    variances, axes = numpy.linalg.eigh(standardized.T @ standardized / len(states))
    weight = axes[:, -size:] / spread[:, None] / max(variances[-size:].mean(), 1) ** 0.5
    return numpy.vstack([weight, -mean @ weight])


def _probe_of(encoder: FrozenEncoder) -> list[float]:
    states = encoder.states([_PROBE])[0][:, :_PROBE_SIZE].astype(float)
    return (states - states.mean(0)).round(3).ravel().tolist()


def _are_alike(one: list[float], other: list[float]) -> bool:
    """Not exactly, as machines compute in different precisions."""
    return len(one) == len(other) and numpy.corrcoef(one, other)[0, 1] > _PROBE_LIKENESS


def _origin(encoder: FrozenEncoder) -> list[Any]:
    """A local encoder has no commit, and may be saved again under the same name."""
    if not os.path.isdir(encoder.source):
        return [encoder.source, encoder.commit]
    return [[file.name, file.stat().st_mtime_ns] for file in sorted(Path(encoder.source).iterdir())]
