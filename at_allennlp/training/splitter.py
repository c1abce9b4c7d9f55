"""The setting `splitter`: training one for a run, and storing it with the run's model."""

import logging
import random
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from tqdm import trange

from at_allennlp.evaluation.text_scores import split_anew
from at_allennlp.files import files_under
from at_allennlp.formats.conllu.treebank_text import WrittenSentence, read_written
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.modules.lstm import (
    FastDropout,
    FastLstmEncoder,
    a_core_for_each_direction,
    encode_words,
)
from at_allennlp.modules.run_files import store_splitter, stored_splitter
from at_allennlp.runtime.exported.container import Members
from at_allennlp.runtime.splitter import GRAPH, KEYS, SETTINGS, Splitter
from at_allennlp.splitting.learnt.cutting import ENDINGS, INSIDE
from at_allennlp.splitting.learnt.features import PARAGRAPH, rows_of
from at_allennlp.training.inputs import RunInputs
from at_allennlp.training.optimization import FastAdam
from at_allennlp.training.progress import say
from at_allennlp.training.splitter_examples import Example, Examples
from at_allennlp.words.packing import Packing

logger = logging.getLogger(__name__)
_EMBEDDING_SIZE, _STATES = 48, 64
_DROPOUT, _HIDDEN_FEATURES = 0.2, 0.35
_LEARNING_RATE = 0.01
_WEIGHT_OF_TAGS = 0.5  # Guessing parts of speech too teaches it where words and sentences end.
_WINDOW, _BATCH_CHARACTERS = 150, 1_000
_FEWEST_SIGHTINGS = 2


def splitter_for(
    inputs: RunInputs, is_wanted: Optional[bool], epochs: int, folder: Path
) -> Optional[Members]:
    """That of `start_from` stays if the config is silent, or a new one does no better on dev."""
    earlier = inputs.earlier.splitter if inputs.earlier and is_wanted is not False else None
    if stored := stored_splitter(str(folder)):  # The run is being resumed.
        return stored
    if not is_wanted:
        return earlier and store_splitter(folder, earlier)
    files, splits, reader = inputs.files, inputs.splits, inputs.reader
    written = _read(files.train, reader.encoding)
    train = _within(written, splits["train"])
    if not train:
        if earlier is None:
            logger.warning(
                "%s is no CoNLL-U that records its spaces, in `# text` lines or as SpaceAfter=No. "
                "So this model gets no splitter, and will split running text by rules.",
                files.train[0],
            )
        return earlier and store_splitter(folder, earlier)

    say("Training the splitter.")
    candidates: dict[str, Members] = {"the new splitter": fit_splitter(train, epochs)}
    if earlier is not None:
        candidates = {"the earlier splitter": earlier, **candidates}
    held_out = _read(files.validation, reader.encoding) if files.validation else written
    totals = dict.fromkeys(candidates, 0.0)
    if validation := _within(held_out, splits["validation"]):
        for name, members in candidates.items():
            scores = split_anew(validation, Splitter(members)).scores
            shown = "  ".join(f"{key} {100 * value:.2f}" for key, value in scores.items())
            say(f"Dev F1 of {name}: {shown}")
            totals[name] = sum(scores.values())
    best = max(totals, key=totals.__getitem__)
    if earlier is not None:
        say(f"Keeping {best}.")
    return store_splitter(folder, candidates[best])


def _read(paths: Sequence[Path], encoding: str) -> list[WrittenSentence]:
    files = (file for path in paths for file in files_under(path))
    return [sentence for file in files for sentence in read_written(file, encoding)]


def _within(written: list[WrittenSentence], split: TaggedText) -> list[WrittenSentence]:
    """A file's other sentences may be held out, or belong to another fold."""
    own = {tuple(sentence.words) for sentence in split.sentences}
    return [sentence for sentence in written if tuple(sentence.words) in own]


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
