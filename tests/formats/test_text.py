import random
import unicodedata
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import regex
from spacy.lang.en import English
from spacy.tokens import Doc
from spacy.vocab import Vocab

from at_allennlp.errors import InputError
from at_allennlp.formats import source, text
from at_allennlp.formats.reading import read_sentences
from at_allennlp.splitting.rules import words as word_rules
from at_allennlp.splitting.splitter import TextSplitter

CASES = Path(__file__).parents[2] / "fixtures" / "cases" / "raw_text"


def tokenize(content, language="xx"):
    sentence = text.one_sentence(content, language)
    return [(word, *offsets) for word, offsets in zip(sentence.words, sentence.offsets)]


def sentences_in(path, language):
    """With spaces between words, and bars between sentences."""
    sentences = read_sentences(path, "text", tagged=False, language=language)
    return " | ".join(" ".join(each.words) for each in sentences)


@pytest.fixture
def split(write):
    def sentences_of(content):
        sentences = list(read_sentences(write("a.txt", content), tagged=False))
        for each in sentences:
            assert [content.lstrip("\ufeff")[a:b] for a, b in each.offsets] == each.words
        assert "".join(w for s in sentences for w in s.words) == "".join(
            content.lstrip("\ufeff").split()
        )
        return sentences

    return sentences_of


def test_tokens_keep_offsets_and_follow_the_language():
    assert tokenize(" Owls,  hunt\n") == [("Owls", 1, 5), (",", 5, 6), ("hunt", 8, 12)]
    assert [word for word, _, _ in tokenize("I don't", "en")] == ["I", "do", "n't"]
    assert tokenize("") == tokenize(" \xa0\n") == []


def test_decomposed_text_splits_alike_and_keeps_its_spelling():
    composed = "Un café. (Học, 한국) été!"
    decomposed = unicodedata.normalize("NFD", composed)
    expected = [unicodedata.normalize("NFD", word) for word, _, _ in tokenize(composed)]
    assert [word for word, _, _ in tokenize(decomposed)] == expected
    assert [decomposed[start:end] for _, start, end in tokenize(decomposed)] == expected


def test_a_language_that_spacy_lacks(caplog):
    with pytest.raises(InputError, match="Use xx"):
        text.check_language("got")
    assert tokenize("a, b", "got") == tokenize("a, b", "got") == tokenize("a, b")
    assert ["'got'" in message for message in caplog.messages] == [True]
    with pytest.raises(InputError, match="cannot tokenise"):
        tokenize("a", "lzh")  # With no spaces, the general rules would find no words.


@pytest.mark.parametrize("block_bytes", [3, 1 << 16])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_sentences(split, monkeypatch, block_bytes, end):
    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", block_bytes)
    content = '\ufeffA title\n \nOwls hunt\nat night. "Why?!" Mice (hide.) « Oui ! »\nEnd'
    assert [(each.line, " ".join(each.words)) for each in split(content.replace("\n", end))] == [
        (1, "A title"),
        (3, "Owls hunt at night ."),
        (4, '" Why ? ! "'),
        (4, "Mice ( hide . )"),
        (4, "« Oui ! »"),
        (5, "End"),
    ]


def test_text_without_stops_or_blank_lines_is_cut_and_loses_nothing(split):
    assert {len(each.words) for each in split("owls hunt " * 10_000)} == {500}
    assert [len(each.words) for each in split("owls hunt mice\n" * 100)] == [252, 48]


def test_the_tokeniser_does_not_remember_every_word(monkeypatch):
    first = word_rules.rules_for("xx")
    tokenize("a")
    assert word_rules.rules_for("xx") is first
    monkeypatch.setattr(word_rules, "_MOST_REMEMBERED", 1_000)
    tokenize(" ".join(f"w{number}" for number in range(500)))
    assert word_rules.rules_for("xx") is not first


def test_a_segmenter_reads_the_text_in_order_and_may_join_its_runs():
    def segment(content):
        words = regex.findall(r"học sinh|\S+", content)
        return Doc(Vocab(), words)

    rules = word_rules.WordRules(SimpleNamespace(tokenizer=segment, Defaults=English.Defaults))
    assert rules.words("sinh học học sinh") == [(0, 4), (5, 8), (9, 17)]


@pytest.mark.parametrize("length", [10_001, 300_000])
def test_an_overlong_word_is_refused(refusal, length):
    assert "a.txt, line 2: '!!!" in refusal("a.txt", "Owls\n" + "!" * length, tagged=False)


def test_tokenised_lines(write):
    path = write("a.txt", "Owls  hunt\t.\r\n\n9\xa0km a\u2028b")
    sentences = read_sentences(path, "lines", tagged=False)
    assert [each.words for each in sentences] == [
        ["Owls", "hunt", "."],
        [],
        ["9\xa0km", "a\u2028b"],
    ]


@pytest.mark.parametrize("unit", ["=", "(", "'s", "a)"])
def test_spacy_is_given_few_signs_at_a_time_and_nothing_is_lost(unit, monkeypatch):
    split, given = word_rules._split, []
    monkeypatch.setattr(word_rules, "_split", lambda t, s: given.extend(s.split()) or split(t, s))
    run, address = unit * 600, "https://example.org/" + "page/" * 50
    words = [word for word, _, _ in tokenize(f"See {address} {run} now", "en")]
    assert words[:2] == ["See", address] and "".join(words[2:]) == run + "now"
    assert max(piece.count(unit) for piece in given) <= 65


RIGHT_RESULTS = {
    "abbreviation_at_end en": "The firm moved to the U.S. | It now employs forty people . | "
    "She takes vitamin D . | He does not .",
    "abbreviation_inside en": "Varga et al. list approx. 40 cases in Fig. 3 of the report . | "
    "We met Sgt. Quill near Ft. Worth .",
    "footnote_marks en": "The bridge was built in Lisbon . [ 1 ] | It was widened by Marta Quill "
    "[ 2 ] in 1961 . [ 3 ] [ 4 ] | Trams still cross it .",
    "hyphen_at_line_end en": "The council asked its delegates to visit Copenhagen in May .",
    "numbered_list en": "Pack these things : | 1 . Bring a warm coat . | "
    "2 . Fill the water bottle . | 3 . Lock the door .",
    "speech_tag en": '" Is the ferry late ? " she asked . | " Not again ! " said the porter .',
    "capital_hyphenated_word fr": "Peut-être que le chat dort . | Il dort peut-être .",
    "chinese_general_rules xx": "小猫在睡觉 。 | 外面下雨了 ！ | 你带伞了吗 ？",
    "chinese_general_rules zh": "小 猫 在 睡 觉 。 | 外 面 下 雨 了 ！ | 你 带 伞 了 吗 ？",
    "curly_apostrophe fr": "L’ eau n’ est pas froide . | J’ ai vu qu’ il s’ endort près d’ un "
    "arbre . | C’ est l’ heure d’ aller à l’ école .",
    "double_danda hi": "नदी बहती है ॥ | पक्षी गाते हैं । | रात शांत है ॥ | चाँद निकला ।",
    "emoji_sequences fr": "La pilote 👩🏽\u200d🚀 salue la foule . | "
    "Bravo 👍🏿 et merci ❤\ufe0f à tous .",
    "japanese xx": "鳥が鳴いた 。 | 朝が来た 。",
    "opening_quote_chinese zh": "雨 停 了 。 | “ 我 们 走 吧 。 ” | 他 关 上 了 门 。",
    "opening_quote_german de": "Der Regen hörte auf . | » Wir gehen jetzt . « | "
    "Sie schloss die Tür . | „ Es ist kalt . “ | Niemand antwortete .",
    "stop_after_combining_mark yo": "Mo ra ẹ̀fọ́ . | Ó lọ sí ọjà ní àárọ̀ . | Òjò ń rọ̀ .",
    "zero_width_after_stop fr": "Le chat dort . | La pluie tombe . | Le vent souffle .",
}


@pytest.mark.parametrize("case", RIGHT_RESULTS)
def test_ordinary_text(case):
    name, language = case.split()
    assert sentences_in(CASES / f"{name}.txt", language) == RIGHT_RESULTS[case]


@pytest.mark.parametrize(
    ("language", "content", "expected"),
    [
        ("xx", "તે છે. ის მოვიდა. Ә. Ли тұрмақ.", "તે છે . | ის მოვიდა . | Ә. Ли тұрмақ ."),
        ("xx", "Ọ̀. Adé ra ẹ̀fọ́,ọbẹ̀.Ó lọ", "Ọ̀. Adé ra ẹ̀fọ́ , ọbẹ̀ . | Ó lọ"),
        ("xx", "ሰላም።እሺ፣ና። ខ្ញុំ\u200bទៅ។", "ሰላም ። | እሺ ፣ ና ። | ខ្ញុំ ទៅ ។"),
        ("xx", '"שלום.\u200f" צה”ל בא.', '" שלום . " | צה”ל בא .'),
        ("xx", "می\u200cروم.\u200c Do\u00adnau", "می\u200cروم .\u200c | Do\u00adnau"),
        ("hi", "राम आया॥१॥ सीता गई।", "राम आया ॥ १ ॥ | सीता गई ।"),
        ("xx", "「行く。」３．５だ。『はい！』", "「 行く 。 」 | ３．５だ 。 | 『 はい ！ 』"),
        ("xx", '好."走。"“‘对’。”嗯...好', '好 . | " 走 。 " | “ ‘ 对 ’ 。 ” | 嗯 ... 好'),
        ("zh", "“好！”，他\u2060说。我🇨🇳", "“ 好 ！ ” ， 他 说 。 | 我 🇨🇳"),
        ("xx", "Ja. ”Hej.” „Idę.” ‹ Oui. › Non", "Ja . | ” Hej . ” | „ Idę . ” | ‹ Oui . › | Non"),
        ("de", "»Er: ›Nein.‹« »Ja!«, rief er.", "» Er : › Nein . ‹ « | » Ja ! « , rief er ."),
        ("fr", "PEUT-ÊTRE L'Après-Midi du 3 févr.", "PEUT-ÊTRE L' Après-Midi du 3 févr."),
        ("en", "DON'T👍🏽👍🏽go🇫🇷🇩🇪a1\ufe0f\u20e3b", "DO N'T 👍🏽 👍🏽 go 🇫🇷 🇩🇪 a 1\ufe0f\u20e3 b"),
    ],
)
def test_the_same_kinds_in_other_scripts(write, language, content, expected):
    assert sentences_in(write("a.txt", content), language) == expected


@pytest.mark.parametrize(
    ("language", "content", "expected"),
    [
        ("de", "Es war 1990. Danach am 3. Mai.", "Es war 1990 . | Danach am 3. Mai ."),
        ("de", "Vgl. Abb. 3, z. B. Bonn.", "Vgl. Abb. 3 , z. B. Bonn ."),
        ("de", "Ein-\nund Aus-\r\n  gang Nord-\nOst", "Ein- und Ausgang Nord-Ost"),
        ("de", "„Wo?“ fragte sie. „Da!“ Er ging.", "„ Wo ? “ fragte sie . | „ Da ! “ | Er ging ."),
        ("fr", "M. Le Gall dort... Il rêve.² Oui", "M. Le Gall dort ... | Il rêve . ² | Oui"),
        ("fr", "« Où ? » dit Léa, cf. p. 3.", "« Où ? » dit Léa , cf. p. 3 ."),
        ("es", "En EE. UU. vive la Sra. Gil.", "En EE. UU. vive la Sra. Gil ."),
        ("ru", "— Где? — спросил он, см. рис. 2.", "— Где ? — спросил он , см. рис. 2 ."),
        ("en", '"Why?" Ada asked. "No!" Bo ran.', '" Why ? " Ada asked . | " No ! " | Bo ran .'),
        ("en", "Ada D. Quill met Dr. Who.", "Ada D. Quill met Dr. Who ."),
        ("en", "Say no. Ask Acme Ltd. They know.", "Say no . | Ask Acme Ltd. | They know ."),
        ("en", "Good. :) Well... I go... Bye", "Good . :) | Well ... I go ... | Bye"),
        ("en", "She was\n12. Then she left.", "She was 12 . | Then she left ."),
        ("en", "Pack\n1) a coat\n2) Tea\n\nGo", "Pack | 1 ) a coat | 2 ) Tea | Go"),
        ("en", "Listen. 1. Pack it. 2. Lock it.", "Listen . | 1 . Pack it . | 2 . Lock it ."),
        ("en", "Old,[a] big.[note 2] It", "Old , [ a ] big . [ note 2 ] | It"),
    ],
)
def test_what_papers_and_stories_have(write, language, content, expected):
    assert sentences_in(write("a.txt", content), language) == expected


def test_a_broken_word_has_the_offsets_of_both_halves(write):
    content = "A dele-\r\ngate\xad\ns met.\nCopen-\nhagen"
    first, second = read_sentences(write("a.txt", content), tagged=False)
    assert first.words == ["A", "delegates", "met", "."] and second.line == 4
    spelled = [content[start:end] for start, end in first.offsets + second.offsets]
    assert spelled == ["A", "dele-\r\ngate\xad\ns", "met", ".", "Copen-\nhagen"]


@pytest.mark.parametrize(
    ("seen", "content", "expected"),
    [
        ("t-ospidéal", "An t-ospidéal, T-ospidéal", "An t-ospidéal , T-ospidéal"),
        ("d' fhéach", "D’fhéach d'ól", "D’ fhéach d' ól"),
        ("aujourd'hui l' -il a", "l'eau aujourd'hui a-t-il", "l' eau aujourd'hui a - t -il"),
        ("do n't don't 't", "I don't", "I do n't"),
        ("l' après-midi", "l'après-midi", "l' après-midi"),
        ("Uas. end end.", "an tUas Uas. Ó end.", "an tUas Uas. Ó end ."),
        ("well known car pet carpet", "well-\nknown car-\npet", "well - known carpet"),
    ],
)
def test_a_models_own_words_guide_the_rules(seen, content, expected):
    splitter = TextSplitter().knowing(seen.split().__contains__)
    assert " ".join(text.one_sentence(content, "xx", splitter).words) == expected


def test_unspaced_text_under_the_general_rules_gets_one_warning(caplog):
    sentences_in(CASES / "chinese_general_rules.txt", "zh")
    assert not caplog.messages
    sentences_in(CASES / "chinese_general_rules.txt", "xx")
    [message] = caplog.messages
    assert "line 1: '小猫在睡觉'" in message and "no spaces" in message and "--language" in message


def test_a_long_line_without_spaces_is_read_if_it_has_stops(split):
    assert [each.words for each in split("小猫在睡觉。" * 2_500)] == [["小猫在睡觉", "。"]] * 2_500


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_text_is_split_alike_in_blocks_of_any_size(write, monkeypatch, end):
    paragraphs = [(CASES / f"{case.split()[0]}.txt").read_text("utf-8") for case in RIGHT_RESULTS]
    content = "".join(paragraphs[:6] * 3 + ["\n" * 500, *paragraphs[:6]]).replace("\n", end)
    path = write("a.txt", content)

    def read():
        sentences = read_sentences(path, "text", tagged=False)
        return [(each.words, each.line, each.offsets) for each in sentences]

    whole = read()
    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", 7)
    monkeypatch.setattr(text, "_BLOCK", 150)
    assert read() == whole and whole[-1][1] == content.count("\n")


@pytest.mark.parametrize("language", ["xx", "zh"])
def test_no_character_is_lost_or_changed_and_no_cluster_is_cut(write, monkeypatch, language):
    units = [
        *"aZé1#=.,!?'\"-(“”»«。॥，猫क्षिกำ한İ👩🏽🚀❤🇫🇷   \n\xa0",
        *"\u0301\u0323\u0338\u0344\u0600\u0958\u1100\u1161\u11a8\u20e3",
        *"\xad\u200b\u200c\u200d\u200f\ufe0f\ufeff\U000e0067",
        *["\r\n", "Ab-Cd", "l'", "e.", "[1]", "²", "Dr. ", "\n1. "],
    ]
    content = "a" + "".join(random.Random(16).choices(units, k=5_000))
    content = regex.sub(r"[-\xad](?= *\r?\n)", "", content)  # A broken word is spelled anew.
    path = write("a.txt", content)
    sentences = list(read_sentences(path, "text", tagged=False, language=language))
    offsets = [pair for each in sentences for pair in each.offsets]
    words = [word for each in sentences for word in each.words]
    assert words == [content[start:end] for start, end in offsets]
    assert all(word.split() == [word] for word in words)

    edges = [0, *(edge for pair in offsets for edge in pair), len(content)]
    assert edges == sorted(edges)
    gaps = "".join(content[start:end] for start, end in list(pairwise(edges))[::2])
    assert regex.fullmatch(r"[\s\p{Default_Ignorable_Code_Point}]*", gaps)

    # Unicode joins a mark to a space before it, but a word holds no space.
    clusters = [each for each in regex.finditer(r"\X", content) if each[0].split() == [each[0]]]
    inside = {place for each in clusters for place in range(each.start() + 1, each.end())}
    assert inside and inside.isdisjoint(edges)

    monkeypatch.setattr(source, "_BLOCK_CHARACTERS", 50)
    assert list(read_sentences(path, "text", tagged=False, language=language)) == sentences
