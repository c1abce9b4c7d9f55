import numpy
import pytest
from scipy.spatial.distance import pdist

from at_allennlp.report.probes import choose_clusters, tightness


def test_mean_cosine_over_pairs():
    # The three angles are 90, 45 and 45 degrees.
    assert tightness(numpy.array([[2, 0], [0, 5], [1, 1]])) == pytest.approx(2**0.5 / 3)
    vectors = numpy.random.default_rng(0).normal(1, size=(20, 6))
    assert tightness(vectors) == pytest.approx(1 - pdist(vectors, "cosine").mean())


def test_the_papers_tags_are_preferred_and_words_count_once():
    tagged = [*zip("aab", ["NN"] * 3), *zip("cd", ["VB"] * 2), *zip("efg", ["DT"] * 3), ("h", "JJ")]
    assert choose_clusters(tagged) == {"NN": ["a", "b"], "VB": ["c", "d"]}


def test_another_tag_set_gives_its_four_largest():
    tagged = [(str(word), f"T{size}") for size in range(2, 8) for word in range(size)]
    assert list(choose_clusters(tagged)) == ["T7", "T6", "T5", "T4"]
