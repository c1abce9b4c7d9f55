import unicodedata

import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats import source, text
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.text import tokenize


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
    monkeypatch.setattr(source, "_BLOCK_BYTES", block_bytes)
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
    tokenize("a")
    limit = len(text._tokenizers["xx"].vocab.strings) + 100
    monkeypatch.setattr(text, "_MAX_REMEMBERED_STRINGS", limit)
    tokenize(" ".join(f"w{number}" for number in range(500)))
    first = text._tokenizers["xx"]
    tokenize("a")
    assert text._tokenizers["xx"] is not first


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
    tokenizer, given = text._tokenizer("en"), []
    monkeypatch.setattr(text, "_tokenizer", lambda _: lambda s: given.append(s) or tokenizer(s))
    run, address = unit * 600, "https://example.org/" + "page/" * 50
    words = [word for word, _, _ in text.tokenize(f"See {address} {run} now", "en")]
    assert words[:2] == ["See", address] and "".join(words[2:]) == run + "now"
    assert max(piece.count(unit) for piece in given) <= 65
