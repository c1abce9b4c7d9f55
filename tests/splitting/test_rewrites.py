import pytest

from at_allennlp.splitting.learnt.cutting import segments_of


@pytest.mark.parametrize(
    "seen, words, unseen, expected",
    [
        ("du", "de le", "Du", "De le"),
        ("aux", "à les", "AUX", "À LES"),
        ("nella", "in la", "Nella", "In la"),
        ("zum", "zu dem", "zum", "zu dem"),
    ],
)
def test_a_rewrite_gives_the_words_in_the_tokens_case(seen, words, unseen, expected):
    ((text, rewrite),) = segments_of(seen, words.split())
    assert text == seen and rewrite.apply(seen) == words.split()
    assert rewrite.apply(unseen) == expected.split()


def test_a_lost_accent_is_one_pattern_for_every_stem():
    (_, rewrite), *clitics = segments_of("dámelo", ["da", "me", "lo"])
    assert clitics == [("me", None), ("lo", None)]
    assert rewrite.apply("Cántan") == ["Cantan"] and rewrite.stem_of("come") is None
