import json
import random
import unicodedata
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.decoding.lemmas.facts import FACTS
from at_allennlp.decoding.lemmas.lexicon import LemmaLexicon, collect_entries
from at_allennlp.decoding.lemmas.rules import Rule, letters, swapped, with_marks
from at_allennlp.formats.labels.features import in_ud_order
from at_allennlp.sentence import Sentence
from at_allennlp.words.spelling import lower

FIXTURES = Path(__file__).parents[2] / "fixtures"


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
        (["kızlar>kız", "yıllar>yıl"], "Irmaklar", "ırmak"),
        (["kızlar>kız", "yıllar>yıl"], "KADINLAR", "kadın"),
        (["kızlar>kız", "yıllar>yıl"], "İZMİRLİ", "İZMİRLİ"),
        (["kızlar>kız", "kitap>kitap"], "KITAP", "kitap"),
        (["Rosen>Rose", "Hosen>Hose", "Straße>Straße"], "Strassen", "Straße"),
        (["Rosen>Rose", "Hosen>Hose", "Strasse>Strasse"], "Straßen", "Strasse"),
    ],
)
def test_the_right_lemma_is_offered_for_an_unseen_word(seen, word, lemma):
    assert lemma in lexicon_of(*seen).candidates(word).lemmas


@pytest.mark.parametrize(
    "word, lemmas",
    [
        *(
            (address, [address])
            for address in (
                *("https://example.org/Docs/stories", "www.example.org/studies", "@ponies"),
                *("example.org/ponies", "Ann@example.industries", "#ponies", "C:\\Old\\ponies"),
            )
        ),
        ("2,400,000", ["2,400,000", "2400000"]),
        ("1,250,300.750", ["1,250,300.750"]),
        ("0,000", ["0,000"]),
        ("1,5", ["1,5"]),
        ("3.50", ["3.50"]),
    ],
)
def test_addresses_and_numbers_keep_their_meaning(word, lemmas):
    seen = ["cities>city", "ladies>lady", "200,000>200000", "2,5>25", "1.50>1.5"]
    assert sorted(lexicon_of(*seen).candidates(word).lemmas) == lemmas


def test_swiss_spelling_has_the_candidates_of_the_known_word():
    lexicon = lexicon_of("Straßen>Straße", "fließt>fließen", "Maße>Maß", *["Masse>Masse"] * 3)
    assert lexicon.candidates("Strassen") == lexicon.candidates("Straßen")
    assert lexicon.candidates("fliesst") == lexicon.candidates("fließt")
    assert lexicon.candidates("Masse").lemmas == ["Masse"]


def test_the_lemma_of_a_word_that_a_typo_split_is_not_learnt():
    from at_allennlp.formats.tagged_text import Column
    from at_allennlp.modules.heads.lemmas import LemmaHead

    lemmas = ["feedback", None, "go", None]
    typo = Sentence(["Feed", "back", "went", "on"], lemmas, columns={"lemma": lemmas})
    head = LemmaHead(Column("lemma", None), input_dim=2, examples=[typo])
    assert [entry[:2] for entry in head.entries] == [["went", "go"]]


@pytest.mark.parametrize("model", ["export_1.zip", "format_2.tar.gz"])
def test_soft_hyphens_and_ligatures_are_tagged_as_the_plain_spelling(model):
    typeset = (FIXTURES / "cases/raw_text/soft_hyphen_and_ligature.txt").read_text("utf-8").split()
    plain = "The children repaired the bridges . The officers fixed the floors .".split()
    tagger = Tagger.load(FIXTURES / "archives" / model)
    (found,), (expected,) = tagger.tag([typeset]), tagger.tag([plain])
    assert found.columns == expected.columns and found.tokens == typeset != plain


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
