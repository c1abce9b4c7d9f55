"""The expected counts follow the CoNLL 2018 script's rules."""

import pytest

from at_allennlp.evaluation.text_scores import Splitting, align, splitting_scores


def splitting(text):
    """Bars part sentences, `_` is a space in a word, and `du=de+le` is a multiword token."""

    def token(written):
        form, _, words = written.replace("_", " ").partition("=")
        return form, (words or form).split("+")

    return Splitting(map(token, sentence.split()) for sentence in text.split("|"))


@pytest.mark.parametrize(
    "gold, found, pairs",
    [
        ("a b c", "a bc", [(0, 0)]),
        ("12_500 km", "12 500 km", [(1, 2)]),
        ("12_500", "12500", [(0, 0)]),
        ("du=de+le pain", "du pain", [(2, 1)]),
        ("Du=De+le pain", "Du=de+les pain", [(0, 0), (2, 2)]),
        ("don't=do+n't go", "do n't go", [(0, 0), (1, 1), (2, 2)]),
        ("ab=a+b cd=c+d", "a bc=b+c d", [(0, 0), (1, 1), (2, 2), (3, 3)]),
    ],
)
def test_words_match_by_place_or_within_multiword_tokens_by_form(gold, found, pairs):
    assert align(splitting(gold), splitting(found)) == pairs


def test_each_score_is_an_f1():
    gold, found = splitting("du=de+le pain . | Oui . | Non"), splitting("du pain . | Oui. Non")
    scores = splitting_scores(gold, found, len(align(gold, found)))
    assert scores == pytest.approx({"Tokens": 8 / 11, "Sentences": 2 / 5, "Words": 6 / 12})
