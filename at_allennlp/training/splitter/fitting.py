"""The splitter's network, and its training."""

import random
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy
import torch
from tqdm import trange

from at_allennlp.formats.conllu.treebank_text import WrittenSentence
from at_allennlp.modules.lstm import FastDropout, FastLstmEncoder, encode_words
from at_allennlp.modules.threads import a_core_for_each_direction
from at_allennlp.runtime.splitter import GRAPH, KEYS, SETTINGS
from at_allennlp.splitting.learnt.cutting import ENDINGS, INSIDE
from at_allennlp.splitting.learnt.features import PARAGRAPH, rows_of
from at_allennlp.training.optimization import FastAdam
from at_allennlp.training.splitter.examples import Example, Examples
from at_allennlp.words.packing import Packing

_EMBEDDING_SIZE, _STATES = 48, 64
_DROPOUT, _HIDDEN_FEATURES = 0.2, 0.35
_LEARNING_RATE = 0.01
_WEIGHT_OF_TAGS = 0.5  # Guessing parts of speech too teaches it where words and sentences end.
_WINDOW, _BATCH_CHARACTERS = 150, 1_000
_FEWEST_SIGHTINGS = 2


class _Network(torch.nn.Module):
    """The sum of a character's features' vectors, a BiLSTM, and the scores that `Cutter` takes."""

    def __init__(self, features: int, rewrite_labels: int, tag_labels: int) -> None:
        super().__init__()
        self.table = torch.nn.Embedding(features + 1, _EMBEDDING_SIZE, padding_idx=0, sparse=True)
        self.table.weight.data *= 0.1
        self.encoder = FastLstmEncoder(_EMBEDDING_SIZE, _STATES, bidirectional=True)
        self.projection = torch.nn.Linear(2 * _STATES, len(ENDINGS) + rewrite_labels)
        self.tags = torch.nn.Linear(2 * _STATES, tag_labels)
        self.dropout = FastDropout(_DROPOUT)

    def forward(self, rows: numpy.ndarray, packing: Packing) -> torch.Tensor:
        distinct, places = numpy.unique(rows, return_inverse=True)
        vectors = self.table(torch.from_numpy(distinct))
        bags = torch.from_numpy(places).view(rows.shape)
        inputs = self.dropout(torch.nn.functional.embedding_bag(bags, vectors, mode="sum"))
        return self.dropout(encode_words(self.encoder, inputs, packing))

    def loss(self, states: torch.Tensor, example: Example, places: numpy.ndarray) -> torch.Tensor:
        endings, rewrites, tags = (torch.from_numpy(labels[places]) for labels in example[1:])
        ends = endings != INSIDE  # Only there are a rewrite and a tag asked for.
        scores, loss = self.projection(states), torch.nn.CrossEntropyLoss(reduction="sum")
        total = (
            loss(scores[:, : len(ENDINGS)], endings)
            + loss(scores[ends, len(ENDINGS) :], rewrites[ends])
            + loss(self.tags(states[ends]), tags[ends]) * _WEIGHT_OF_TAGS
        )
        return total / _BATCH_CHARACTERS


def fit_splitter(sentences: Sequence[WrittenSentence], epochs: int) -> dict[str, Any]:
    """A `Splitter`'s members. The caller's random numbers are left as they were."""
    from at_allennlp.export.graphs import splitter_graph  # Importing onnx takes a while.

    seed = torch.initial_seed()  # the config's
    examples, draw = Examples(sentences), random.Random(seed)
    keys = numpy.union1d(*map(_common_keys, [examples.original, examples.varied(draw)]))
    with torch.random.fork_rng(devices=[]), a_core_for_each_direction():
        torch.default_generator.manual_seed(seed)
        network = _Network(len(keys), examples.rewrite_labels, examples.tag_labels)
        optimizer = FastAdam(list(network.named_parameters()), betas=(0.9, 0.99))
        for epoch in trange(epochs, desc="Splitter", leave=False, disable=not sys.stderr.isatty()):
            example = examples.varied(draw)
            rows = rows_of(example.described.keys, keys)
            rows *= (torch.rand(rows.shape) >= _HIDDEN_FEATURES).numpy()
            batches = list(_batches(example, draw))
            for step, (places, packing) in enumerate(batches):
                progress = (epoch + step / len(batches)) / epochs
                optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - progress)
                optimizer.zero_grad(set_to_none=True)
                network.loss(network(rows[places], packing), example, places).backward()
                optimizer.step()
    with torch.no_grad():
        table = network.table.weight * (1 - _HIDDEN_FEATURES)
        graph = splitter_graph(table, network.encoder._module, network.projection)
    return {SETTINGS: examples.settings(), KEYS: keys, GRAPH: graph}


def _common_keys(example: Example) -> numpy.ndarray:
    keys, counts = numpy.unique(example.described.keys, return_counts=True)
    return keys[counts >= min(_FEWEST_SIGHTINGS, counts.max())]


def _batches(example: Example, draw: random.Random) -> Iterator[tuple[numpy.ndarray, Packing]]:
    """The places of windows that lie within paragraphs, in a random order."""
    paragraph_ends = numpy.flatnonzero(example.described.gaps_after == PARAGRAPH) + 1
    windows = []
    for first, last in pairwise([0, *paragraph_ends.tolist()]):
        cuts = range(first + draw.randint(_WINDOW // 2, 3 * _WINDOW // 2), last, _WINDOW)
        windows += [numpy.arange(start, end) for start, end in pairwise([first, *cuts, last])]
    draw.shuffle(windows)
    count = max(_BATCH_CHARACTERS * len(windows) // len(example.endings), 1)
    for start in range(0, len(windows), count):
        batch = windows[start : start + count]
        yield numpy.concatenate(batch), Packing(list(map(len, batch)))
