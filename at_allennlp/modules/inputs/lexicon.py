"""Looking words or characters up in a table standardised by their training frequencies."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple, Optional

import numpy
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import Vocabulary
from allennlp.modules import Embedding

from at_allennlp.data.layout import on_device
from at_allennlp.kernels import tables
from at_allennlp.modules.compiled import as_array, is_compiled_for
from at_allennlp.modules.deferred import DeferredGradients
from at_allennlp.modules.inputs.word_table import WordTable

UNKNOWN = 1  # AllenNLP's id for it in every padded namespace
_VARIANCE_FLOOR = 1e-8
# The statistics of a sparse table are refreshed often enough to read this many numbers a step.
_NUMBERS_PER_STEP = 250_000

Moments = tuple[torch.Tensor, torch.Tensor]  # mean, and 1 / standard deviation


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
    if is_compiled_for(table):
        arrays = tables.standardizer(as_array(table), as_array(frequencies), _VARIANCE_FLOOR)
        return torch.from_numpy(arrays[0]), torch.from_numpy(arrays[1])
    table = table.detach()
    mean = (frequencies.unsqueeze(1) * table).sum(0)
    variance = (frequencies.unsqueeze(1) * (table - mean).square()).sum(0)
    return mean, (variance + _VARIANCE_FLOOR).rsqrt()


class _StandardizedRows(torch.autograd.Function):
    """Rows of the standardised table, without making that table; the gradient is exact."""

    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, ids: torch.Tensor, frequencies: torch.Tensor) -> Any:
        mean, scale = moments(table, frequencies)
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
        d_table = (table * slope + offset) * frequencies.unsqueeze(1)
        return d_table.index_add_(0, ids, direct), None, None


class _CompiledRows(torch.autograd.Function):
    """`_StandardizedRows` on the kernels."""

    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, ids: torch.Tensor, frequencies: torch.Tensor) -> Any:
        values, places, weights = as_array(table), as_array(ids), as_array(frequencies)
        mean, scale = tables.standardizer(values, weights, _VARIANCE_FLOOR)
        ctx.table, ctx.arrays = table, (values, places, weights, mean, scale)
        return torch.from_numpy(tables.standardized_rows(values, places, mean, scale))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        # A copy, since autograd may give the same tensor to someone who changes it.
        arguments = *ctx.arrays, as_array(gradient).copy()
        if later := DeferredGradients.accepting([ctx.table]):
            adding = tables.add_table_gradient, tables.describe_table_gradient
            later.add(*adding, arguments, [ctx.table])
            return None, None, None
        d_table = numpy.zeros(ctx.table.shape, numpy.float32)
        tables.add_table_gradient(*arguments, d_table)
        return torch.from_numpy(d_table), None, None


class Lookup(NamedTuple):
    """Where some entries are in a table."""

    ids: torch.Tensor  # after some have been made unknown
    unlisted: numpy.ndarray  # the places of the entries that the vocabulary lacks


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

    def forward(
        self,
        embedding: Embedding,
        entries: Sequence[str],
        seed: int,
        lookup: Optional[Lookup] = None,
    ) -> torch.Tensor:
        """(entries, size). Calls with one `seed` make the same entries unknown."""
        table, lookup = embedding.weight, lookup or self.look_up(entries, seed)
        if self._standardize and not embedding.sparse:
            function = _CompiledRows if is_compiled_for(table) else _StandardizedRows
            vectors = function.apply(table, lookup.ids, self.frequencies)
        else:
            mean, scale = self._moments(embedding, seed)
            vectors = (torch.embedding(table, lookup.ids, sparse=embedding.sparse) - mean) * scale
        if isinstance(embedding, WordTable) and len(lookup.unlisted):
            places, rows = embedding.pretrained_rows(entries, lookup.unlisted)
            if len(places):
                mean, scale = self._moments(embedding, seed)
                vectors = vectors.index_copy(0, places, (rows - mean) * scale)
        return vectors

    def look_up(self, entries: Sequence[str], seed: int) -> Lookup:
        """The part of `forward` that needs no weights."""
        device = self.counts.device
        keys = map(str.casefold, entries) if self.ignore_case else entries
        known = numpy.fromiter(map(self.ids.get, keys, repeat(UNKNOWN)), numpy.int64, len(entries))
        ids = on_device(known, device)
        if self.training and self._unknown_smoothing:
            draws = numpy.random.default_rng([seed, len(known)]).random(len(known))
            # An entry stands in if its draw is below smoothing / (smoothing + count).
            limits = on_device(self._unknown_smoothing * (1 / draws - 1), device)
            ids = ids.masked_fill(self.counts.index_select(0, ids) < limits, UNKNOWN)
        return Lookup(ids, numpy.flatnonzero(known == UNKNOWN))

    def standardized(self, embedding: Embedding, rows: torch.Tensor) -> torch.Tensor:
        mean, scale = self._moments(embedding, seed=0)
        return (rows - mean) * scale

    def _moments(self, embedding: Embedding, seed: int) -> Moments:
        table = embedding.weight
        if not self._standardize:
            return table.new_zeros(()), table.new_ones(())
        if not (self.training and embedding.sparse):
            return moments(table, self.frequencies)
        # Chosen by the batch's seed, so that all passes over a batch see the same statistics.
        if self._recent_moments is None or seed % (1 + table.numel() // _NUMBERS_PER_STEP) == 0:
            self._recent_moments = moments(table, self.frequencies)
        return self._recent_moments
