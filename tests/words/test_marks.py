import pytest

from at_allennlp.decoding.word_list import ListMatcher
from at_allennlp.words.spelling import TrainedMarks, count_marks


@pytest.mark.parametrize(
    "training, given, read",
    [
        ("l' eau", "l’ eau qu’ ʼ", "l' eau qu' '"),
        ("l’ eau", "l' eau", "l’ eau"),
        ("l' l' d’", "l’ d’ qu’", "l' d’ qu’"),
        ('" a "', "“ a ” « b »", '" a " " b "'),
        ("`` a ''", '“ a ” " b " " c', "`` a '' `` b '' `` c"),
        ("« a »", "„ a ”", "« a »"),
        ("a - b ...", "a — b‑c …", "a - b-c ..."),
        ("a , b", "a ， l’", "a , l’"),
        ("l' a", '" l’ "', '" l\' "'),
        ("a", '" l’ “', '" l’ “'),
    ],
)
def test_marks_that_training_lacks_are_read_as_its_own(training, given, read):
    words = training.split()
    marks = TrainedMarks(count_marks(words), set(words).__contains__)
    assert marks.respelled(given.split()) == read.split()


def test_a_word_list_matches_whatever_the_marks():
    matcher = ListMatcher({"O’Neil": ["PER"]}, spans=True)
    assert [match[:2] for match in matcher.matches(["Mr", "O'Neil"])] == [(1, 2)]
