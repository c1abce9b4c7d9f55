"""How closely the trainable vectors of words with the same tag lie together."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy
import torch
from more_itertools import map_reduce
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize as unit_rows

from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.report.runs import Run
from at_allennlp.training.building import INITIAL_WORD_TABLE
from at_allennlp.words.spelling import normalize

_PAPER_TAGS = (("NOUN", "VERB", "ADJ", "ADV"), ("NN", "VB", "JJ", "RB"))
_PICTURED_WORDS = 100  # of each tag


@torch.no_grad()
def measure_clusters(model: Any, run: Run) -> dict[str, Any] | None:
    """Tightness and 2-D points by stage and tag. The model is left with its initial word table."""
    table = model.word_embedding if isinstance(model, SequenceTagger) else None
    # Words unseen in training share one vector, which would pass for a tight cluster.
    seen = {normalize(word) for words in run.text("train").words for word in words}
    tagged = ((normalize(word), tag) for word, tag in _tagged_words(run))
    clusters = choose_clusters((word, tag) for word, tag in tagged if word in seen)
    if table is None or not table.weight.requires_grad or not clusters:
        return None
    words = [word for cluster in clusters.values() for word in cluster]
    stages = {"trained": _describe(clusters, model.word_lexicon(table, words, 0).numpy())}
    if (run.folder / INITIAL_WORD_TABLE).exists():
        table.weight.data = load_tensors(run.folder / INITIAL_WORD_TABLE)
        stages["initial"] = _describe(clusters, model.word_lexicon(table, words, 0).numpy())
    return stages


def choose_clusters(tagged_words: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The distinct words of the paper's four tags; in another tag set, of the four largest."""
    words = map_reduce(sorted(set(tagged_words)), lambda pair: pair[1], lambda pair: pair[0])
    usable = sorted((t for t in words if len(words[t]) > 1), key=lambda t: (-len(words[t]), t))
    chosen = usable[:4]
    for tags in _PAPER_TAGS:
        if sum(tag in usable for tag in tags) > 1:
            chosen = [tag for tag in tags if tag in usable]
    return {tag: words[tag] for tag in chosen}


def tightness(vectors: numpy.ndarray) -> float:
    """The mean cosine over all pairs of different rows, without forming the pairs."""
    units = unit_rows(vectors.astype(float))
    total = units.sum(axis=0)
    return float((total @ total - (units**2).sum()) / (len(units) * (len(units) - 1)))


def _describe(clusters: dict[str, list[str]], vectors: numpy.ndarray) -> dict[str, Any]:
    """`vectors` has a row for each of the clusters' words, in their order."""
    directions = numpy.pad(unit_rows(vectors.astype(float)), [(0, 0), (0, 1)])  # two axes at least
    points = PCA(2, svd_solver="full").fit_transform(directions).round(3)
    bounds = numpy.cumsum([len(words) for words in clusters.values()])[:-1]
    parts = zip(clusters, numpy.split(vectors, bounds), numpy.split(points, bounds))
    return {
        tag: {
            "words": len(rows),
            "tightness": tightness(rows),
            "points": random.Random(0).sample(own.tolist(), min(len(rows), _PICTURED_WORDS)),
        }
        for tag, rows, own in parts
    }


def _tagged_words(run: Run) -> Iterator[tuple[str, str]]:
    for words, tags in zip(*run.text(run.split), strict=True):
        if run.metric == "f1":
            for span in extract_spans(tags):
                yield from ((word, span.label) for word in words[span.start : span.end])
        else:
            yield from ((word, tag) for word, tag in zip(words, tags) if tag is not None)
