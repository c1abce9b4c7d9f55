"""Frozen word vectors pooled from a transformer's input table. No transformer layer runs."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder

from at_allennlp.data.tensors import on_device
from at_allennlp.data.vocabulary import WORDS
from at_allennlp.files import read_json, write_json
from at_allennlp.modules.inputs.input_table import (
    SENTENCEPIECE,
    SOURCE,
    TABLE,
    TOKENIZER,
    cached_input_table,
    tokenizer_members,
)
from at_allennlp.modules.inputs.lexicon import UNKNOWN, moments, training_counts
from at_allennlp.modules.run_files import stored_table
from at_allennlp.words.pieces import (
    CASING_FACTS,
    POOLINGS,
    SplitWords,
    open_tokenizer,
    split_as_written,
    split_recased,
)

_STANDARDIZER = "standardizer.npy"
_CHUNK = 8192  # rows handled at once, to bound memory
# The whole table counts as this many pieces, so that a tiny corpus still fills every dimension.
_PRIOR_PIECES = 200
_REMEMBERED_WORDS = 60_000  # about 70 MB at the default size


def _chunks(path: Path) -> Iterator[tuple[int, numpy.ndarray]]:
    """Each chunk's place and rows, which the next chunk overwrites."""
    height, width = numpy.load(path, mmap_mode="r").shape
    # glibc would not reuse the room of a new tensor for each chunk, and so keep the whole table.
    room = torch.empty(_CHUNK, width)
    for start in range(0, height, _CHUNK):
        rows = numpy.load(path, mmap_mode="c")[start : start + _CHUNK]  # anew, so none stays mapped
        # torch converts half precision many times faster than NumPy.
        yield start, room[: len(rows)].copy_(torch.from_numpy(rows)).numpy()


def _reduce(path: Path, pieces: numpy.ndarray, size: int) -> numpy.ndarray:
    """The whole table in float16, on the `size` principal axes of the rows that a corpus uses."""
    height, width = numpy.load(path, mmap_mode="r").shape
    size, stride = min(size, width), 1 + height // _CHUNK
    used = numpy.isin(numpy.arange(height), pieces)
    samples = [(rows[used[i : i + _CHUNK]], rows[::stride].copy()) for i, rows in _chunks(path)]
    own, general = map(numpy.concatenate, zip(*samples, strict=True))
    center = own.mean(0)
    own -= center
    scatter = own.T @ own + _PRIOR_PIECES * numpy.cov(general.T, dtype=numpy.float32)
    variances, axes = numpy.linalg.eigh(scatter / (len(own) + _PRIOR_PIECES))
    axes = axes[:, ::-1][:, :size] / numpy.sqrt(variances[-size:].mean())
    reduced = numpy.empty((height, size), numpy.float16)
    for start, rows in _chunks(path):
        reduced[start : start + _CHUNK] = torch.from_numpy(rows @ axes - center @ axes).half()
    return reduced


@TokenEmbedder.register("subword_vectors")
class SubwordVectors(TokenEmbedder):
    """Gives every word a vector: each `pooling` of its pieces' rows, side by side, standardised.

    The table is cut to `piece_dim` dimensions and kept in the run folder, not in the weights, so
    checkpoints do not rewrite it. `revision` is a commit, tag or branch of the model; afterwards
    the attribute holds the commit that was used, and `source` also the model's name and licence.

    With `recase`, the mean is of the word's commonest casing, and a few numbers are added that say
    how much commoner that one is.
    """

    _anchor: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        model_name: str = "FacebookAI/xlm-roberta-base",
        piece_dim: int = 128,
        pooling: Optional[list[str]] = None,
        serialization_dir: Optional[str] = None,
        revision: Optional[str] = None,
        recase: bool = False,
    ) -> None:
        super().__init__()
        self.recase = recase
        self.pooling = ["mean", "last"] if pooling is None else pooling
        if not self.pooling or not set(self.pooling) <= set(POOLINGS):
            raise ConfigurationError(f"pooling is {pooling}; list any of {list(POOLINGS)}.")
        if piece_dim < 1:
            raise ConfigurationError(f"piece_dim is {piece_dim}; it must be at least 1.")
        self.model_name = model_name

        def write(folder: Path) -> None:
            self._write(cached_input_table(model_name, revision), vocab, piece_dim, folder)

        stored_table(serialization_dir, "subwords", write, self._read)
        self._remembered: dict[str, bytes] = {}
        # The table stays on the host. This follows the model, and tells where its vectors go.
        self.register_buffer("_anchor", torch.zeros(1), persistent=False)

    def _write(self, source: Path, vocab: Vocabulary, piece_dim: int, folder: Path) -> None:
        shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
        if model := tokenizer_members((source / TOKENIZER).read_bytes()).get(SENTENCEPIECE):
            (folder / SENTENCEPIECE).write_bytes(model)
        self._read_tokenizer(folder)
        write_json(folder / SOURCE, read_json(source / SOURCE) or {})
        ids = range(UNKNOWN + 1, vocab.get_vocab_size(WORDS))
        words = [vocab.get_token_from_index(index, WORDS) for index in ids]
        split = self._split(words)
        used = numpy.union1d(split.written.ids, split.usual.ids)
        self.table = _reduce(source / TABLE, used, piece_dim)
        numpy.save(folder / TABLE, self.table)
        counts = training_counts(vocab, WORDS)[UNKNOWN + 1 :]
        pooled = torch.from_numpy(split.pooled(self.pooling, self._rows))
        mean, scale = moments(pooled, counts / counts.sum())
        # A corpus of a few words has next to no variance; do not blow other words up.
        numpy.save(folder / _STANDARDIZER, torch.stack([mean, scale.clamp(max=10)]).numpy())

    def _read(self, folder: Path) -> None:
        if not hasattr(self, "table"):  # else `_write` has just made both, and they are large
            self._read_tokenizer(folder)
            self.table = numpy.load(folder / TABLE)
        stored = read_json(folder / SOURCE) or {}
        self.source = {key: stored.get(key) for key in ("model_name", "revision", "license")}
        self.revision = self.source["revision"]
        if os.path.isabs(name := self.source["model_name"] or ""):  # as an earlier release has it
            self.source["model_name"] = Path(name).name
        self.mean, self.scale = numpy.load(folder / _STANDARDIZER)

    def _read_tokenizer(self, folder: Path) -> None:
        self.tokenizer_json = (folder / TOKENIZER).read_bytes()
        member = {"pieces/tokenizer.model": self.tokenizer_json}
        if (path := folder / SENTENCEPIECE).exists():  # Models of earlier releases lack it.
            member = {f"pieces/{SENTENCEPIECE}": path.read_bytes()}
        self._tokenize = open_tokenizer(member, "pieces")

    def _split(self, words: Sequence[str]) -> SplitWords:
        return (split_recased if self.recase else split_as_written)(self._tokenize, words)

    def _rows(self, ids: numpy.ndarray) -> numpy.ndarray:
        return torch.from_numpy(self.table[ids]).float().numpy()

    def get_output_dim(self) -> int:
        return self.table.shape[1] * len(self.pooling) + CASING_FACTS * self.recase

    def forward(self, words: Sequence[str]) -> torch.Tensor:
        # Replaced rather than emptied, as another thread may be reading it.
        if len(self._remembered) > _REMEMBERED_WORDS:
            self._remembered = {}
        known = self._remembered
        if new := list(dict.fromkeys(filterfalse(known.__contains__, words))):
            pooled = self._split(new).pooled(self.pooling, self._rows)
            vectors = ((pooled - self.mean) * self.scale).astype(numpy.float32)
            known.update(zip(new, map(numpy.ndarray.tobytes, vectors), strict=True))
        # Joining bytes is several times as fast as stacking arrays.
        rows = numpy.frombuffer(bytearray().join(map(known.__getitem__, words)), numpy.float32)
        return on_device(rows.reshape(len(words), self.get_output_dim()), self._anchor.device)
