"""Trainable tables of words or characters, standardised by their training frequencies."""

import json
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.modules import Embedding, TokenEmbedder

from at_allennlp.data.tensors import on_device
from at_allennlp.data.vocabulary import WORDS
from at_allennlp.errors import InputError
from at_allennlp.formats.vectors import read_vectors
from at_allennlp.modules.run_files import stored_folder, stored_table
from at_allennlp.words.frozen_vectors import FrozenVectors, look_up
from at_allennlp.words.spelling import normalize

logger = logging.getLogger(__name__)

UNKNOWN = 1  # AllenNLP's id for it in every padded namespace
_VARIANCE_FLOOR = 1e-8
_ROWS_SAMPLED = 20_000  # for the spread of a file's vectors
# The statistics of a sparse table are refreshed often enough to read this many numbers a step.
_NUMBERS_PER_STEP = 250_000
_ROWS_IN_CACHE = 512  # Squaring a large table whole takes twice as long.

Moments = tuple[torch.Tensor, torch.Tensor]  # mean, and 1 / standard deviation


def _chosen_vectors(
    path: str, encoding: str, words: set[str], limit: int
) -> Iterator[tuple[str, numpy.ndarray]]:
    """The vectors of `words`, and of the file's first `limit` others."""
    wanted = words | {word.lower() for word in words}
    chosen: set[str] = set()
    for spelling, vector in read_vectors(path, encoding=encoding):
        key = normalize(spelling)
        if key not in chosen and (key in wanted or limit > 0):
            chosen.add(key)
            limit -= key not in wanted
            yield key, vector
    covered = sum(word in chosen or word.lower() in chosen for word in words)
    if not covered:
        raise InputError(
            f"{path}: none of the {len(words)} training words has a vector in this file. "
            "Check that it is for the corpus's language."
        )
    logger.info(
        "%s covers %d of %d training words (%.1f%%); %d vectors are kept in all.",
        *(path, covered, len(words), 100 * covered / len(words), len(chosen)),
    )


def _write_frozen(entries: Iterator[tuple[str, numpy.ndarray]], folder: Path) -> None:
    for name, array in FrozenVectors.rounded(entries)._asdict().items():
        numpy.save(folder / f"{name}.npy", array)


def _read_frozen(folder: Path) -> FrozenVectors:
    if (listed := folder / "words.json").exists():
        words = json.loads(listed.read_bytes())
        return FrozenVectors.exact(words, numpy.load(folder / "table.npy"))
    # A mapping outlives its file, which is deleted once an archive has loaded.
    return FrozenVectors(*(numpy.load(folder / f"{n}.npy", "r") for n in FrozenVectors._fields))


@TokenEmbedder.register("word_table")
class WordTable(Embedding):
    """An `Embedding` of the training words.

    With `pretrained_file`, the file sets `embedding_dim`; training words start from their vectors,
    and the file's first `max_unseen_words` others are kept, frozen, for prediction. A word that the
    file lacks takes the vector of its lower-case form. Without a file, rows start at random
    with `initial_std`; under standardising, the smaller it is the faster they learn.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        embedding_dim: Optional[int] = None,
        pretrained_file: Optional[str] = None,
        encoding: str = "utf-8",
        max_unseen_words: int = 1_000_000,
        trainable: bool = True,
        sparse: bool = False,
        initial_std: Optional[float] = None,
        serialization_dir: Optional[str] = None,
    ) -> None:
        ids = vocab.get_token_to_index_vocabulary(WORDS)
        folder = stored_folder(serialization_dir, "words")
        pretrained: Optional[FrozenVectors] = None
        if pretrained_file is not None:
            words = {word for word, index in ids.items() if index > 1}
            entries = _chosen_vectors(pretrained_file, encoding, words, max_unseen_words)
            pretrained = stored_table(
                serialization_dir, "words", partial(_write_frozen, entries), _read_frozen
            )
        elif folder is not None and folder.exists():  # loading an archive removes pretrained_file
            pretrained = _read_frozen(folder)
        size = pretrained.rows.shape[1] if pretrained else embedding_dim
        if size is None:
            raise ConfigurationError("A word_table needs embedding_dim or pretrained_file.")

        weight = torch.randn(len(ids), size) * (initial_std or size**-0.5)
        if pretrained and len(pretrained.rows) > 1:
            sample = torch.from_numpy(pretrained.vectors(slice(_ROWS_SAMPLED)))
            weight = torch.randn(len(ids), size) * sample.std(0) + sample.mean(0)
        super().__init__(
            size,
            weight=weight,
            trainable=trainable,
            sparse=sparse,
            vocab_namespace=WORDS,
            vocab=vocab,
        )
        # For `fast_adam`: decay would shrink these rows away from the file's frozen ones.
        self.weight.decays = not pretrained
        # Not a buffer: checkpoints would save it, and distributed workers send it at every step.
        self.pretrained = pretrained
        if pretrained:
            listed = [vocab.get_token_from_index(index, WORDS) for index in range(len(ids))]
            places, rows = self.pretrained_rows(listed, numpy.arange(len(ids)))
            self.weight.data[places] = rows

    def pretrained_rows(
        self, words: Sequence[str], places: numpy.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Those of `places` whose word has a pretrained vector, and these vectors."""
        assert self.pretrained is not None
        rows = self.pretrained.find([words[place] for place in places.tolist()])
        vectors, device = self.pretrained.vectors(rows[rows >= 0]), self.weight.device
        return on_device(places[rows >= 0], device), on_device(vectors, device)


def training_counts(vocab: Vocabulary, namespace: str) -> torch.Tensor:
    """Each id's count. A vocabulary read from files has none, so its entries weigh the same."""
    counter = (vocab._retained_counter or {}).get(namespace)
    entries = vocab.get_index_to_token_vocabulary(namespace)
    known = range(UNKNOWN + 1, len(entries))
    counts = [counter.get(entries[index], 0) if counter else 1 for index in known]
    return torch.tensor([0, 0, *counts], dtype=torch.float32)


def _merge_cases(ids: dict[str, int], counts: torch.Tensor) -> tuple[dict[str, int], torch.Tensor]:
    """Entries that differ only in case share the row of the first, and pool their counts."""
    merged: dict[str, int] = {}
    entries = sorted(ids, key=ids.__getitem__)
    rows = [merged.setdefault(entry.casefold(), ids[entry]) for entry in entries]
    return merged, torch.zeros_like(counts).index_add_(0, torch.tensor(rows), counts)


def moments(table: torch.Tensor, frequencies: torch.Tensor) -> Moments:
    with torch.no_grad(), torch.autocast(table.device.type, enabled=False):
        mean = frequencies @ table
        at_once = _ROWS_IN_CACHE if table.device.type == "cpu" else len(table)
        parts = zip(frequencies.split(at_once), table.split(at_once))
        variance = torch.stack([shares @ (rows - mean).square_() for shares, rows in parts]).sum(0)
    return mean, (variance + _VARIANCE_FLOOR).rsqrt()


class _StandardizedRows(torch.autograd.Function):
    """Rows of the standardised table, without making that table; the gradient is exact."""

    @staticmethod
    def forward(
        ctx: Any, table: torch.Tensor, ids: torch.Tensor, frequencies: torch.Tensor, known: Moments
    ) -> Any:
        mean, scale = known
        rows = (table.index_select(0, ids) - mean) * scale
        ctx.save_for_backward(table, rows, ids, frequencies, mean, scale)
        return rows

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        table, rows, ids, frequencies, mean, scale = ctx.saved_tensors
        direct = gradient * scale
        # Every row moves the mean and variance, in proportion to its frequency.
        slope = -(direct * rows).sum(0) * scale
        offset = -direct.sum(0) - mean * slope
        d_table = torch.addcmul(offset, table, slope).mul_(frequencies.unsqueeze(1))
        return d_table.index_add_(0, ids, direct), None, None, None


class Lexicon(torch.nn.Module):
    """Turns strings into vectors from an `Embedding` that it is shown but does not own.

    In training, an entry seen n times stands in for the unknown one with probability
    `unknown_smoothing / (unknown_smoothing + n)`, so that the unknown vector is trained.
    """

    counts: torch.Tensor
    frequencies: torch.Tensor

    def __init__(
        self,
        vocab: Vocabulary,
        embedding: Embedding,
        standardize: bool,
        unknown_smoothing: float,
        ignore_case: bool = False,
    ) -> None:
        super().__init__()
        namespace = embedding._vocab_namespace
        if namespace is None or vocab.get_vocab_size(namespace) <= UNKNOWN + 1:
            raise ConfigurationError(
                f"An embedding's vocab_namespace is {namespace!r}, which is empty. "
                "Use 'words' for the word embedding and 'characters' for the character embedding."
            )
        if embedding._projection is not None or embedding.max_norm is not None:
            raise ConfigurationError("The tagger's embeddings take no projection_dim or max_norm.")
        self.ids = vocab.get_token_to_index_vocabulary(namespace)
        self._standardize, self._unknown_smoothing = standardize, unknown_smoothing
        self._recent_moments: Optional[Moments] = None
        self._recent_step: Optional[tuple[int, int]] = None
        counts = training_counts(vocab, namespace)
        self.ignore_case = ignore_case
        if ignore_case:
            self.ids, counts = _merge_cases(self.ids, counts)
        self.register_buffer("counts", counts)
        self.register_buffer("frequencies", counts / counts.sum())

    def include_counts(self, earlier: torch.Tensor) -> None:
        """Of the first entries, from another corpus that may or may not be part of this one."""
        self.counts[: len(earlier)] = self.counts[: len(earlier)].maximum(earlier)
        self.frequencies.copy_(self.counts / self.counts.sum())

    def train(self, mode: bool = True) -> "Lexicon":
        self._recent_moments = None
        return super().train(mode)

    def forward(self, embedding: Embedding, entries: Sequence[str], seed: int) -> torch.Tensor:
        """(entries, size). Calls with one `seed` make the same entries unknown."""
        listed = look_up(self.ids, entries, UNKNOWN, self.ignore_case)
        table, ids = embedding.weight, self._with_stand_ins(listed, seed)
        if self._standardize and not embedding.sparse:
            known = self.moments(embedding, seed)
            vectors = _StandardizedRows.apply(table, ids, self.frequencies, known)
        else:
            rows = torch.embedding(table, ids, sparse=embedding.sparse)
            vectors = self.standardized(embedding, rows, seed)
        if isinstance(embedding, WordTable) and embedding.pretrained:
            places, rows = embedding.pretrained_rows(entries, numpy.flatnonzero(listed == UNKNOWN))
            if len(places):
                vectors = vectors.index_copy(0, places, self.standardized(embedding, rows, seed))
        return vectors

    def _with_stand_ins(self, listed: numpy.ndarray, seed: int) -> torch.Tensor:
        ids = on_device(listed, self.counts.device)
        if not (self.training and self._unknown_smoothing):
            return ids
        draws = numpy.random.default_rng([seed, len(listed)]).random(len(listed))
        # An entry stands in if its draw is below smoothing / (smoothing + count).
        limits = on_device(self._unknown_smoothing * (1 / draws - 1), ids.device)
        return ids.masked_fill(self.counts.index_select(0, ids) < limits, UNKNOWN)

    def standardized(self, embedding: Embedding, rows: torch.Tensor, seed: int = 0) -> torch.Tensor:
        mean, scale = self.moments(embedding, seed)
        return (rows - mean) * scale

    def moments(self, embedding: Embedding, seed: int = 0) -> Moments:
        table = embedding.weight
        if not self._standardize:
            return table.new_zeros(()), table.new_ones(())
        if not self.training:
            return moments(table, self.frequencies)
        # All passes over a batch have its seed, and share the statistics.
        step = seed, table._version
        period = 1 + table.numel() // _NUMBERS_PER_STEP if embedding.sparse else 1
        if self._recent_moments is None or (step != self._recent_step and seed % period == 0):
            self._recent_moments, self._recent_step = moments(table, self.frequencies), step
        return self._recent_moments
