"""How closely the vectors of words with the same tag lie together."""

from collections import defaultdict
from collections.abc import Iterable

import numpy

_PAPER_TAGS = (("NOUN", "VERB", "ADJ", "ADV"), ("NN", "VB", "JJ", "RB"))


def choose_clusters(tagged_words: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The distinct words of the paper's four tags; in another tag set, of the four largest."""
    words: dict[str, set[str]] = defaultdict(set)
    for word, tag in tagged_words:
        words[tag].add(word)
    usable = sorted((t for t in words if len(words[t]) > 1), key=lambda t: (-len(words[t]), t))
    chosen = usable[:4]
    for tags in _PAPER_TAGS:
        if sum(tag in usable for tag in tags) > 1:
            chosen = [tag for tag in tags if tag in usable]
    return {tag: sorted(words[tag]) for tag in chosen}


def tightness(vectors: numpy.ndarray) -> float:
    """The mean cosine over all pairs of different rows, without forming the pairs."""
    units = _unit_rows(vectors)
    total = units.sum(axis=0)
    return float((total @ total - (units**2).sum()) / (len(units) * (len(units) - 1)))


def project(vectors: numpy.ndarray) -> numpy.ndarray:
    """(rows, 2): the first two principal components of the vectors' directions."""
    units = _unit_rows(vectors)
    centred = numpy.pad(units - units.mean(axis=0), [(0, 0), (0, 1)])  # room for a second axis
    axes = numpy.linalg.svd(centred, full_matrices=False)[2][:2]
    return centred @ axes.T


def _unit_rows(vectors: numpy.ndarray) -> numpy.ndarray:
    vectors = numpy.asarray(vectors, dtype=float)
    return vectors / numpy.maximum(numpy.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
