from statistics import fmean

import pytest

from at_allennlp.evaluation.published import published_scores


@pytest.mark.parametrize(
    "languages, means",
    [
        ("bg cs da de en es eu fa fi fr he hi hr id it nl no pl pt sl sv", (96.45, 96.65)),
        ("el et ga hu ro ta", (91.20, 91.55)),
    ],
)
def test_the_languages_add_up_to_the_papers_averages(languages, means):
    pairs = [published_scores(f"ud-1.2/{code}", "1.2", "accuracy", 1) for code in languages.split()]
    assert tuple(map(fmean, zip(*pairs))) == pytest.approx(means, abs=0.006)


def test_other_data_has_no_figure():
    assert published_scores("conll2000", None, "f1", 2012) == (95.18, 95.25)
    assert published_scores("conll2000", None, "accuracy", 2012) is None
    assert published_scores("ptb", None, "accuracy", 200) is None
    assert published_scores("ud-1.3/en", "1.3", "accuracy", 2077) is None
    assert published_scores("ud-1.2/ro", None, "accuracy", 76) is None
