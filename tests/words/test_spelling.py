import random

import pytest
import regex

from at_allennlp.words import spelling


@pytest.mark.parametrize(
    "word, upper, lower, title",
    [
        ("straße", "STRASSE", "straße", "Straße"),
        ("λόγος", "ΛΟΓΟΣ", "λόγος", "Λόγος"),
        ("ΟΔΟΣ", "ΟΔΟΣ", "οδος", "ΟΔΟΣ"),
        ("été", "ÉTÉ", "été", "Été"),
        ("ǆep", "ǄEP", "ǆep", "ǅep"),
        ("iPhone", "IPHONE", "iphone", "IPhone"),
        ("İzmir", "İZMIR", "izmir", "İzmir"),
        ("東京", "東京", "東京", "東京"),
    ],
)
def test_case(word, upper, lower, title):
    assert [f(word) for f in (spelling.upper, spelling.lower, spelling.title)] == [
        upper,
        lower,
        title,
    ]


def test_turkish_keeps_its_two_letters_i_apart():
    assert spelling.upper("ıslık iki", dotted_i=True) == "ISLIK İKİ"
    assert spelling.lower("ISLIK İKİ", dotted_i=True) == "ıslık iki"
    assert spelling.title("iki", dotted_i=True) == "İki"


@pytest.mark.parametrize(
    "word, bare",
    [
        ("Việt", "Viet"),
        ("Łódź", "Lodz"),
        ("đøı", "doi"),
        ("ёлка", "елка"),
        ("άλφα", "αλφα"),
        ("كَتَبَ", "كتب"),
        ("שָׁלוֹם", "שלום"),
        *((word, word) for word in ("हिंदी", "தமிழ்", "น้ำ", "がっこう", "한국어", "≠", "æß")),
    ],
)
def test_only_marks_that_writers_leave_out_are_dropped(word, bare):
    assert spelling.without_accents(word) == bare


@pytest.mark.parametrize("word", ["window", "किताबें", "தமிழகம்", "q̃x̃z̃w̃", "ab👩‍👩‍👧cd"])
def test_a_typo_keeps_graphemes_whole_and_stays_in_the_script(word):
    random.seed(0)
    graphemes = regex.findall(r"\X", word)
    typos = {spelling.with_typo(word, [word, "42"]) for _ in range(200)}
    for typo in typos:
        assert set(regex.findall(r"\X", typo)) <= set(graphemes)
    assert {len(regex.findall(r"\X", typo)) - len(graphemes) for typo in typos} == {-1, 0, 1}


@pytest.mark.parametrize("word", ["of", "東京", "1,234", "...", "\u0301"])
def test_short_words_numbers_and_punctuation_get_no_typo(word):
    assert {spelling.with_typo(word, ["other"]) for _ in range(20)} == {word}


def test_typographic_variants():
    random.seed(0)

    def variants(word):
        return {spelling.with_other_marks(word) for _ in range(100)}

    assert variants("l'eau") == {"l’eau", "lʼeau", "l‘eau"}
    assert variants("...") == {"…"} and variants("，") == {","} and variants("eau") == {"eau"}
    assert '"' in variants("''") and "’’" not in variants("''")
