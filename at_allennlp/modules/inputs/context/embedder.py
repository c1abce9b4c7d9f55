"""The registered embedder of contextual states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.modules import TokenEmbedder

from at_allennlp.files import read_json, write_json
from at_allennlp.formats.passages import WordsInPassage
from at_allennlp.modules.inputs.context.source import ROUNDING_VERSION, EncoderSource
from at_allennlp.modules.inputs.context.states import States
from at_allennlp.modules.run_files import CONTEXT, stored_table
from at_allennlp.runtime.context import Encoder, Excerpt, Respell, Texts, excerpts_of
from at_allennlp.sentence import Sentence

_SOURCE, _PROJECTION = "source.json", "projection.npy"
_STORED_FIELDS = "revision", "origin", "probe", "rounded"
_SENTENCES_TO_PROJECT = 1_000


@TokenEmbedder.register("contextual_states")
class ContextualStates(TokenEmbedder):
    """Gives each word its state in a frozen Hugging Face encoder, cut to `output_dim` dimensions.

    The state is the mean of `layers`, and no higher layer runs. `revision` is a commit, tag or
    branch; afterwards the attribute holds the commit that was used. With `neighbours`, and training
    files that mark their documents, a sentence is read together with those around it. With
    `recase`, the encoder reads text that has no case to speak of in its words' usual casing.

    The encoder is no part of the weights. While `caches_states`, what it gives is kept on disk.
    """

    _anchor: torch.Tensor

    def __init__(
        self,
        model_name: str = "FacebookAI/xlm-roberta-base",
        layers: Optional[list[int]] = None,
        output_dim: int = 384,
        revision: Optional[str] = None,
        neighbours: bool = True,
        recase: bool = False,
        examples: Sequence[Sentence] = (),
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        self.model_name, self.revision, self.recase = model_name, revision, recase
        self.layers = [8] if layers is None else layers
        if not self.layers or min(self.layers) < 1:
            raise ConfigurationError(f"layers is {layers}; list one or more, counting from 1.")
        if output_dim < 1:
            raise ConfigurationError(f"output_dim is {output_dim}; it must be at least 1.")
        self.caches_states = False
        self._encoder: Optional[Encoder] = None
        # The states come from the host. This follows the model, and tells where they go.
        self.register_buffer("_anchor", torch.zeros(1), persistent=False)

        def write(folder: Path) -> None:
            self._write([each.words for each in examples], neighbours, output_dim, folder)

        stored_table(serialization_dir, CONTEXT, write, self._read)

    def _write(self, texts: Texts, neighbours: bool, size: int, folder: Path) -> None:
        if not texts:
            raise ConfigurationError('contextual_states needs a config of type "tagging".')
        source = EncoderSource.found(self.model_name, self.revision, self.layers)
        facts = {name: getattr(source, name) for name in _STORED_FIELDS}
        has_passages = any(isinstance(each, WordsInPassage) for each in texts)
        write_json(folder / _SOURCE, facts | {"neighbours": neighbours and has_passages})
        self._read_source(folder)
        sample = self._excerpts(texts[:: 1 + len(texts) // _SENTENCES_TO_PROJECT], list)
        self._states.fill_cache(sample)
        states = numpy.concatenate(self._states.of(sample, save=True), dtype=numpy.float32)
        numpy.save(folder / _PROJECTION, _projection(states, size))

    def _read(self, folder: Path) -> None:
        self._read_source(folder)
        projection = torch.from_numpy(numpy.load(folder / _PROJECTION))
        self.weight, self.bias = projection[:-1], projection[-1]
        self._encoder = None  # The model may yet move to another device.

    def _read_source(self, folder: Path) -> None:
        facts = read_json(folder / _SOURCE) or {}
        self.reads_neighbours: bool = facts.pop("neighbours")
        self.source = EncoderSource(self.model_name, self.layers, **facts)
        self.revision = self.source.revision
        rounding = self.source.rounded and ROUNDING_VERSION
        self._states = States([self.source.origin, self.layers, rounding], self._encode)

    def _encode(self, excerpts: Sequence[Excerpt]) -> list[numpy.ndarray]:
        if self._encoder is None:
            self._encoder = self.source.open(self._anchor.device)
        return self._encoder.states(excerpts)

    def cache(self, texts: Texts, respell: Respell) -> None:
        """Work out these sentences' states now, and then give the encoder's memory back."""
        self._states.fill_cache(self._excerpts(texts, respell))
        self.caches_states, self._encoder = True, None

    def _excerpts(self, texts: Texts, respell: Respell) -> list[Excerpt]:
        return excerpts_of(texts, respell, self.reads_neighbours, self.recase)

    def get_output_dim(self) -> int:
        return len(self.bias)

    def forward(self, texts: Texts, respell: Respell = list) -> torch.Tensor:
        """(words, size), with the sentences end to end."""
        states = self._states.of(self._excerpts(texts, respell), self.caches_states)
        flat = torch.from_numpy(numpy.concatenate(states)).float()
        return torch.addmm(self.bias, flat, self.weight).float().to(self._anchor.device)


def _projection(states: numpy.ndarray, size: int) -> numpy.ndarray:
    """Standardises, and keeps the `size` principal axes. The last row is the bias."""
    # A corpus of a few words has next to no variance; do not blow other words up.
    mean, spread = states.mean(0), states.std(0).clip(min=0.01)
    standardized = (states - mean) / spread
    variances, axes = numpy.linalg.eigh(standardized.T @ standardized / len(states))
    weight = axes[:, -size:] / spread[:, None] / max(variances[-size:].mean(), 1) ** 0.5
    return numpy.vstack([weight, -mean @ weight])
