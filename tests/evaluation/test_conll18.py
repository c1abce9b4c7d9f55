from at_allennlp.evaluation.conll18 import conll18_scores, count_conll18
from at_allennlp.evaluation.scoring import feature_scores, on_words

GOLD = {
    "upos": [["N", "V", "N", "X"]],
    "xpos": [["a", "b", "c", "d"]],
    "feats": [["Case=Nom|Typo=Yes", "_", "Case=Acc", "_"]],
    "lemma": [["owl", None, "Mouse", "x"]],
}
PREDICTED = {
    "upos": [["N", "N", "N", "X"]],
    "xpos": [["a", "b", "c", "e"]],
    "feats": [["Case=Nom", "_", "Case=Nom", "Style=Coll"]],
    "lemma": [["owl", "anything", "mouse", "y"]],
}


def scores(gold, names=tuple(GOLD), absent=()):
    return conll18_scores(count_conll18(gold, {name: PREDICTED[name] for name in names}, absent))


def test_only_universal_features_count_and_an_unknown_lemma_is_right():
    expected = {"UPOS": 0.75, "XPOS": 0.75, "UFeats": 0.75, "AllTags": 0.25, "Lemmas": 0.5}
    assert scores(GOLD) == expected


def test_alltags_needs_every_column_that_the_treebank_has():
    assert "AllTags" not in scores(GOLD, ["upos", "feats"])
    assert scores(GOLD, ["upos", "feats"], absent=["xpos"])["AllTags"] == 0.5


def test_a_file_without_lemmas_gets_no_score_for_them():
    assert "Lemmas" not in scores({**GOLD, "lemma": [[None] * 4]})


def test_each_feature_is_scored_apart():
    assert feature_scores(GOLD["feats"], PREDICTED["feats"])["Case=Nom"][:3] == (1, 0.5, 1)


def test_a_span_counts_if_any_of_its_words_is_chosen():
    tags, chosen = [["B-X", "I-X", "O", "B-Y"]], [[False, True, True, False]]
    assert on_words(tags, chosen, spans=True) == [["B-X", "I-X", "O", "O"]]
