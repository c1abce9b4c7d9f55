import json
import random
import unicodedata

import pytest

from at_allennlp.decoding.lemmas.facts import FACTS
from at_allennlp.decoding.lemmas.lexicon import LemmaLexicon, collect_entries
from at_allennlp.decoding.lemmas.rules import Rule, letters, swapped, with_marks
from at_allennlp.formats.labels.features import in_ud_order
from at_allennlp.words.spelling import lower


def lexicon_of(*pairs):
    entries = collect_entries((*pair.split(">"), "X") for pair in pairs)
    return LemmaLexicon(json.loads(json.dumps(entries)))


def test_the_edits_rebuild_any_lemma():
    draw = random.Random(0)
    alphabet = [*"abéeñİßάαώςك", "كِ", "تَ", "بُّ", "க்", "한", "ọ̀"]
    for _ in range(2000):
        word, lemma = ("".join(draw.choices(alphabet, k=draw.randint(1, 6))) for _ in range(2))
        word, lemma = (lower(unicodedata.normalize("NFC", text)) for text in (word, lemma))
        prefix, (suffix, marks) = Rule.between(word, lemma)
        assert with_marks(swapped(letters(word), prefix, suffix), marks) == lemma


@pytest.mark.parametrize(
    "seen, word, lemma",
    [
        (["cities>city", "ladies>lady"], "ponies", "pony"),
        (["cities>city", "ladies>lady"], "PONIES", "pony"),
        (["cities>city", "ladies>lady"], "Kennedies", "Kennedy"),
        (["cats>cat", "iPhone>iPhone"], "iphones", "iPhone"),
        (["gesagt>sagen", "gefragt>fragen", "geklagt>klagen"], "gewagt", "wagen"),
        (["gesagt>sagen", "gefragt>fragen", "geklagt>klagen", "holte>holen"], "gelachte", "lachen"),
        (["almát>alma", "körtét>körte"], "szilvát", "szilva"),
        (["δρόμου>δρόμος", "άνθρωποι>άνθρωπος"], "ανθρώπου", "άνθρωπος"),
        # The article goes, and the vowels come from a lemma that another form gave.
        (["البيت>بَيت", "الولد>وَلَد", "القلم>قَلَم", "كتاب>كِتَاب"], "الكتاب", "كِتَاب"),
        (["went>go"], "猫", "猫"),
    ],
)
def test_the_right_lemma_is_offered_for_an_unseen_word(seen, word, lemma):
    assert lemma in lexicon_of(*seen).candidates(word).lemmas


def test_a_common_word_has_only_the_lemmas_that_it_was_seen_with():
    lexicon = lexicon_of(*["went>go"] * 9, *["saw>see", "saw>saw"] * 5, "bent>bend", "lent>lend")
    assert lexicon.candidates("went") == (["go"], b"")
    lemmas, facts = lexicon.candidates("saw")
    assert sorted(lemmas) == ["saw", "see"] and len(facts) == 4 * FACTS * 3


def test_in_training_a_word_seen_once_is_offered_what_an_unseen_one_would_be():
    others = ["cities>city", "ladies>lady", "cats>cat", "pies>pie", "mouse>mouse"]
    for word, lemma in [("mice", "mouse"), ("ponies", "pony"), ("geese", "goose")]:
        left_out = lexicon_of(*others, f"{word}>{lemma}").candidates(word, lemma)
        assert left_out.lemmas == lexicon_of(*others).candidates(word).lemmas


def test_features_are_sorted_without_regard_to_case():
    bundle = "NumType=Card|Number[psor]=Sing|Number=Plur|Case=Nom,Acc"
    assert in_ud_order(bundle) == "Case=Acc,Nom|Number=Plur|Number[psor]=Sing|NumType=Card"
