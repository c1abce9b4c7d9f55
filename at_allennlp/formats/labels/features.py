"""Morphological features: bundles such as `Gender=Fem|Number=Sing`."""

from collections.abc import Sequence
from functools import lru_cache

from at_allennlp.sentence import UNKNOWN_TAG

NO_FEATURES = UNKNOWN_TAG


@lru_cache(maxsize=1 << 14)
def in_ud_order(bundle: str) -> str:
    """Features sorted by name, and each one's values too, without regard to case."""
    features = []
    for feature in set(bundle.split("|")):
        name, sign, values = feature.partition("=")
        features.append(name + sign + ",".join(sorted(values.split(","), key=str.lower)))
    return "|".join(sorted(features, key=lambda feature: (feature.lower(), feature)))


def features_in(bundles: Sequence[str]) -> list[str]:
    return sorted({feature for bundle in bundles for feature in bundle.split("|")})
