"""Frozen word vectors pooled from a transformer's input table. No transformer layer runs."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from tokenizers import Tokenizer

from at_allennlp.data.fields import WORDS
from at_allennlp.data.layout import Layout, on_device
from at_allennlp.files import read_json, write_json
from at_allennlp.modules.embedders.input_table import SOURCE, TABLE, TOKENIZER, cached_input_table
from at_allennlp.modules.embedders.lexicon import UNKNOWN, moments, training_counts
from at_allennlp.modules.stored import stored_folder, write_once

_STANDARDIZER = "standardizer.npy"
_CHUNK = 8192  # rows handled at once, to bound memory
# The whole table counts as this many pieces, so that a tiny corpus still fills every dimension.
_PRIOR_PIECES = 200

# Each takes the pieces of all words, (pieces, size), and gives (words, size).
_POOLINGS: dict[str, Callable[[numpy.ndarray, Layout], numpy.ndarray]] = {
    "mean": lambda rows, words: numpy.add.reduceat(rows, words.starts) / words.lengths[:, None],
    "first": lambda rows, words: rows[words.starts],
    "last": lambda rows, words: rows[words.bounds[1:] - 1],
}


def _split(tokenizer: Tokenizer, words: Sequence[str]) -> tuple[list[int], Layout]:
    # The space makes byte-level tokenizers see the start of a word. A word with no pieces, such as
    # a lone space, takes row 0, which is a special token in the usual vocabularies.
    encodings = tokenizer.encode_batch([" " + word for word in words], add_special_tokens=False)
    pieces = [encoding.ids or [0] for encoding in encodings]
    return [piece for word in pieces for piece in word], Layout([len(word) for word in pieces])


def _chunks(path: Path) -> Iterator[tuple[int, numpy.ndarray]]:
    """Each chunk's place and rows. The file is mapped anew for each, so none stays in memory."""
    for start in range(0, len(numpy.load(path, mmap_mode="r")), _CHUNK):
        rows = numpy.load(path, mmap_mode="c")[start : start + _CHUNK]
        # torch converts half precision many times faster than NumPy.
        yield start, torch.from_numpy(rows).float().numpy()


def _reduce(path: Path, pieces: list[int], size: int) -> numpy.ndarray:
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
    the attribute holds the commit that was used.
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
    ) -> None:
        super().__init__()
        self._pooling = ["mean", "last"] if pooling is None else pooling
        if not self._pooling or not set(self._pooling) <= set(_POOLINGS):
            raise ConfigurationError(f"pooling is {pooling}; list any of {list(_POOLINGS)}.")
        if piece_dim < 1:
            raise ConfigurationError(f"piece_dim is {piece_dim}; it must be at least 1.")
        self._ids = vocab.get_token_to_index_vocabulary(WORDS)
        self.model_name = model_name

        def write(folder: Path) -> None:
            self._write(cached_input_table(model_name, revision), vocab, piece_dim, folder)

        write_once(stored_folder(serialization_dir, "subwords"), write, self._read)
        # Training words are pooled once, on first use; others each time, so memory stays bounded.
        self._remembered = numpy.zeros((len(self._ids), self.get_output_dim()), numpy.float32)
        self._is_remembered = numpy.zeros(len(self._ids), bool)
        # The table stays on the host. This follows the model, and tells where its vectors go.
        self.register_buffer("_anchor", torch.zeros(1), persistent=False)

    def _write(self, source: Path, vocab: Vocabulary, piece_dim: int, folder: Path) -> None:
        shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
        write_json(folder / SOURCE, read_json(source / SOURCE) or {})
        words = [vocab.get_token_from_index(i, WORDS) for i in range(UNKNOWN + 1, len(self._ids))]
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        pieces, layout = _split(self._tokenizer, words)
        self._table = _reduce(source / TABLE, pieces, piece_dim)
        numpy.save(folder / TABLE, self._table)
        counts = training_counts(vocab, WORDS)[UNKNOWN + 1 :]
        pooled = torch.from_numpy(self._pool(pieces, layout))
        mean, scale = moments(pooled, counts / counts.sum())
        # A corpus of a few words has next to no variance; do not blow other words up.
        numpy.save(folder / _STANDARDIZER, torch.stack([mean, scale.clamp(max=10)]).numpy())

    def _read(self, folder: Path) -> None:
        if not hasattr(self, "_table"):  # else `_write` has just made both, and they are large
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._table = numpy.load(folder / TABLE)
        self.revision = (read_json(folder / SOURCE) or {}).get("revision")
        self._mean, self._scale = numpy.load(folder / _STANDARDIZER)

    def _pool(self, pieces: list[int], layout: Layout) -> numpy.ndarray:
        rows = torch.from_numpy(self._table[pieces]).float().numpy()
        pooled = [_POOLINGS[name](rows, layout) for name in self._pooling]
        return numpy.concatenate(pooled, axis=1, dtype=numpy.float32)

    def get_output_dim(self) -> int:
        return self._table.shape[1] * len(self._pooling)

    def forward(self, words: Sequence[str]) -> torch.Tensor:
        ids = numpy.array([self._ids.get(word, UNKNOWN) for word in words])
        # The flags are read first and written last, as another thread may be here too.
        new = numpy.flatnonzero(~self._is_remembered[ids])
        vectors = self._remembered[ids]
        if len(new):
            pooled = self._pool(*_split(self._tokenizer, [words[place] for place in new.tolist()]))
            vectors[new] = (pooled - self._mean) * self._scale
            known = new[ids[new] != UNKNOWN]
            self._remembered[ids[known]] = vectors[known]
            self._is_remembered[ids[known]] = True
        return on_device(vectors, self._anchor.device)
