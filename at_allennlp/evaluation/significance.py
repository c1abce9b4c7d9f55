"""Intervals and p-values for a difference in score, allowing for both sentences and seeds.

Resampling three seeds understates their variance and gives far too many false positives. So the
sentences are bootstrapped, and the seeds enter as a variance with few degrees of freedom.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy

RESAMPLES = 2000
LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """A variant's mean score less its baseline's, and the parts of that figure's variance."""

    value: float
    sentence_variance: float
    # What seeds add beyond the word-by-word disagreement that the bootstrap has already seen.
    # Unbiased, so sometimes negative; clipping it only after averaging keeps averages unbiased.
    seed_variance: float
    # The sum of variance ** 2 / degrees of freedom, for Satterthwaite's approximation.
    variance_noise: float

    def test(self) -> tuple[float, float, float]:
        """The ends of the 95% interval and the two-sided p-value."""
        from scipy import stats

        variance = self.sentence_variance + max(self.seed_variance, 0.0)
        if variance < 1e-20:
            return self.value, self.value, float(abs(self.value) < 1e-10)
        freedom = max(variance**2 / self.variance_noise, 1.0)
        error = math.sqrt(variance)
        margin = float(stats.t.isf(LEVEL / 2, freedom)) * error
        p_value = 2 * float(stats.t.sf(abs(self.value) / error, freedom))
        return self.value - margin, self.value + margin, p_value


def scores(counts: numpy.ndarray) -> numpy.ndarray:
    """Each seed's score, from (seeds, sentences, 2) numerators and denominators."""
    totals = counts.sum(axis=-2)
    return totals[..., 0] / numpy.maximum(totals[..., 1], 1)


def compare(variant: numpy.ndarray, baseline: numpy.ndarray) -> Difference | None:
    """Compare two (seeds, sentences, 2) arrays of counts on the same sentences.

    The numbers of seeds may differ. None if fewer than two sentences have anything to score.
    """
    if variant.shape[1] != baseline.shape[1]:
        raise ValueError(f"Cannot pair {variant.shape[1]} sentences with {baseline.shape[1]}.")
    both = numpy.concatenate([variant, baseline])
    sentences = int(both[..., 1].any(axis=0).sum())
    if sentences < 2:
        return None
    # Shape of each: (resamples, seeds)
    resampled = numpy.split(_resampled_scores(both), [len(variant)], axis=1)
    bessel = sentences / (sentences - 1)
    sentence_variance = bessel * (resampled[0].mean(axis=1) - resampled[1].mean(axis=1)).var()
    seed_variance, noise = 0.0, sentence_variance**2 / (sentences - 1)
    for counts, draws in zip((variant, baseline), resampled, strict=True):
        seeds = len(counts)
        if seeds > 1:
            between_seeds = scores(counts).var(ddof=1) / seeds
            already_seen = bessel * (draws - draws.mean(axis=0)).var(axis=1, ddof=1).mean() / seeds
            seed_variance += between_seeds - already_seen
            # Squaring either factor alone gave, in simulation, too few or too many false positives.
            noise += max(between_seeds - already_seen, 0) * between_seeds / (seeds - 1)
    value = scores(variant).mean() - scores(baseline).mean()
    return Difference(float(value), float(sentence_variance), float(seed_variance), float(noise))


def compare_seeds(variant: Sequence[float], baseline: Sequence[float]) -> Difference | None:
    """Welch's test, for a figure that is no sum over sentences. None with a single seed."""
    if min(len(variant), len(baseline)) < 2:
        return None
    parts = [(float(numpy.var(v, ddof=1)) / len(v), len(v) - 1) for v in (variant, baseline)]
    return Difference(
        float(numpy.mean(variant) - numpy.mean(baseline)),
        0.0,
        sum(variance for variance, _ in parts),
        sum(variance**2 / freedom for variance, freedom in parts),
    )


def average(differences: Sequence[Difference]) -> Difference:
    """The unweighted mean over these very data sets, which are independent of each other."""
    count = len(differences)
    return Difference(
        sum(part.value for part in differences) / count,
        sum(part.sentence_variance for part in differences) / count**2,
        sum(part.seed_variance for part in differences) / count**2,
        sum(part.variance_noise for part in differences) / count**4,
    )


def _resampled_scores(counts: numpy.ndarray) -> numpy.ndarray:
    seeds, sentences, _ = counts.shape
    columns = counts.transpose(1, 0, 2).reshape(sentences, -1).astype(float)
    # In blocks, since the product makes a floating-point copy of the multiplicities.
    blocks = numpy.array_split(_multiplicities(RESAMPLES, sentences), 10)
    totals = numpy.concatenate([block.astype(float) @ columns for block in blocks])
    totals = totals.reshape(RESAMPLES, seeds, 2)
    totals = totals[totals[..., 1].any(axis=1)]
    return totals[..., 0] / numpy.maximum(totals[..., 1], 1)


@lru_cache(maxsize=32)
def _multiplicities(resamples: int, sentences: int) -> numpy.ndarray:
    """How often each resample draws each sentence."""
    generator = numpy.random.default_rng(0)
    drawn = numpy.empty((resamples, sentences), dtype=numpy.uint8)
    for row in drawn:
        row[:] = numpy.bincount(generator.integers(sentences, size=sentences), minlength=sentences)
    return drawn
