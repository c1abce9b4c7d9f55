import numpy
import pytest
from scipy import stats

from at_allennlp.evaluation import significance
from at_allennlp.evaluation.significance import average, compare, compare_seeds


def counts(right, words=10):
    right = numpy.array(right)
    return numpy.stack([right, numpy.broadcast_to(words, right.shape)], axis=-1)


def test_with_one_seed_and_equal_lengths_it_is_the_paired_t_test():
    first, second = numpy.random.default_rng(0).binomial(10, [[0.85], [0.8]], size=(2, 60))
    expected = stats.ttest_rel(first / 10, second / 10)
    difference = compare(counts([first]), counts([second]))
    low, high, p = difference.test()
    assert difference.value == pytest.approx((first.sum() - second.sum()) / 600)
    assert (low, high) == pytest.approx(tuple(expected.confidence_interval()), abs=0.002)
    assert p == pytest.approx(expected.pvalue, rel=0.25)


def test_when_all_sentences_agree_it_is_welchs_test_on_the_seeds():
    first, second = [9, 7, 8], [5, 6, 8, 4]
    expected = stats.ttest_ind(first, second, equal_var=False)
    by_sentence = [counts([[score] * 20 for score in seeds]) for seeds in (first, second)]
    assert compare(*by_sentence).test()[2] == pytest.approx(expected.pvalue)
    assert compare_seeds(first, second).test() == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_identical_predictions_do_not_differ():
    same = counts([[3, 9, 10]])
    assert compare(same, same).test() == (0, 0, 1)


def test_too_little_data_gives_no_test():
    assert compare(counts([[3, 0]], [10, 0]), counts([[5, 0]], [10, 0])) is None
    assert compare_seeds([0.3], [0.2, 0.4]) is None


def test_different_sentences_are_not_paired():
    with pytest.raises(ValueError, match="Cannot pair 2 sentences with 3"):
        compare(counts([[1, 2]]), counts([[1, 2, 3]]))


def test_the_mean_of_two_data_sets():
    # Each has variance 1/3 + 1/3 on 4 degrees of freedom; their mean has 1/3 on 8.
    mean = average([compare_seeds([2, 3, 4], [1, 2, 3]), compare_seeds([4, 5, 6], [1, 2, 3])])
    margin = 2.306004 * (1 / 3) ** 0.5
    assert mean.test()[:2] == pytest.approx((2 - margin, 2 + margin))


def simulate(generator, seeds, sentence_noise, seed_noise, gain=0.0):
    """Two methods on 80 sentences. Each suits some sentences, and each seed is good or bad."""
    lengths = generator.integers(5, 30, 80)
    ease = 2.2 + 0.7 * generator.normal(size=80)
    arms = []
    for advantage in (gain, 0.0):
        logits = ease + advantage + sentence_noise * generator.normal(size=80)
        logits = logits + seed_noise * generator.normal(size=(seeds, 1))
        arms.append(counts(generator.binomial(lengths, 1 / (1 + numpy.exp(-logits))), lengths))
    return arms


@pytest.fixture
def generator(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 250)
    return numpy.random.default_rng(1)


def rejections(differences):
    return numpy.mean([difference.test()[2] < 0.05 for difference in differences])


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("sentence_noise, seed_noise", [(0, 0), (0.5, 0.15), (0.3, 0.3)])
def test_about_one_null_comparison_in_twenty_is_significant(
    generator, seeds, sentence_noise, seed_noise
):
    trials = (simulate(generator, seeds, sentence_noise, seed_noise) for _ in range(800))
    assert 0.025 <= rejections(compare(*arms) for arms in trials) <= 0.075


def test_averages_over_data_sets_keep_that_rate(generator):
    def trial():
        return average([compare(*simulate(generator, 3, 0.3, 0.2)) for _ in range(3)])

    assert 0.025 <= rejections(trial() for _ in range(600)) <= 0.075


def test_the_simulation_fools_a_test_of_sentences_alone(generator):
    trials = (simulate(generator, 3, 0.3, 0.3) for _ in range(200))
    pooled = ([arm.sum(axis=0, keepdims=True) for arm in arms] for arms in trials)
    assert rejections(compare(*arms) for arms in pooled) > 0.3


def test_a_real_gain_is_found(generator):
    trials = (simulate(generator, 3, 0.3, 0.05, gain=0.4) for _ in range(100))
    assert rejections(compare(*arms) for arms in trials) > 0.8
