"""The scores of Yasunaga, Kasai and Radev (2018), as (baseline, adversarial)."""

# The paper's six resource-poor languages are those with fewer training words than this.
POOR_BELOW_WORDS = 60_000

_UD_1_2 = {
    "bg": (98.34, 98.53), "cs": (98.70, 98.81), "da": (96.63, 96.74), "de": (94.29, 94.35),
    "en": (95.72, 95.82), "es": (96.26, 96.44), "eu": (94.55, 94.71), "fa": (97.38, 97.51),
    "fi": (94.54, 95.40), "fr": (96.48, 96.63), "he": (97.34, 97.43), "hi": (97.12, 97.21),
    "hr": (96.12, 96.32), "id": (93.95, 94.03), "it": (98.04, 98.08), "nl": (92.64, 93.09),
    "no": (97.88, 98.08), "pl": (97.34, 97.57), "pt": (97.94, 98.07), "sl": (97.81, 98.11),
    "sv": (96.39, 96.70),
    "el": (98.18, 98.24), "et": (90.79, 91.32), "ga": (90.66, 91.11), "hu": (93.39, 94.02),
    "ro": (91.24, 91.46), "ta": (82.91, 83.16),
}  # fmt: skip

# These corpora name no release, so the size of the standard test set stands in for one.
_BY_TEST_SIZE = {
    ("ptb", "accuracy", 5462): (97.54, 97.58),
    ("conll2000", "f1", 2012): (95.18, 95.25),
    ("conll2003", "f1", 3453): (91.22, 91.56),
}


def published_scores(
    corpus: str, release: str | None, metric: str, test_sentences: int
) -> tuple[float, float] | None:
    """The paper's figures for this corpus on its standard split, if the paper has any."""
    collection, _, language = corpus.partition("/")
    if (collection, release, metric) == ("ud-1.2", "1.2", "accuracy"):
        return _UD_1_2.get(language)
    return _BY_TEST_SIZE.get((corpus, metric, test_sentences))
