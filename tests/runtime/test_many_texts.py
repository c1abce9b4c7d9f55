"""`Tagger.tag_texts`."""

from itertools import islice, repeat
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.errors import InputError

EXPORT = Path(__file__).parents[2] / "fixtures" / "archives" / "export_1_pieces.zip"
TEXT = "Le chat dort. Il pleut sur la ville."


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load(EXPORT)


def test_each_text_gets_its_own_sentences_and_offsets(tagger):
    texts = ["", TEXT, " \n", "\ufeffIl dort.\0Oui.", f"{TEXT}\n\n" * 1500, "Non", ""]
    results = list(tagger.tag_texts(iter(texts), confidences=False))
    assert [bool(each) for each in results] == [bool(text.strip()) for text in texts]
    for text, sentences in zip(texts, results, strict=True):
        written = "".join(text[start:end] for each in sentences for start, end in each.offsets)
        assert written == "".join(text.replace("\0", "").lstrip("\ufeff").split())
    assert results[1] == tagger.tag_text(TEXT, confidences=False)


@pytest.mark.parametrize("text", ["", "Il pleut sur la ville. " * 50])
def test_endless_texts_are_taken_lazily(tagger, text):
    assert len(list(islice(tagger.tag_texts(repeat(text)), 3))) == 3


def test_what_is_no_text_is_named(tagger):
    with pytest.raises(InputError, match="Text 2 is a NoneType"):
        list(tagger.tag_texts([TEXT, None]))
    with pytest.raises(InputError, match="a list of strings"):
        list(tagger.tag_texts(TEXT))


def test_results_show_themselves_in_a_notebook(tagger):
    results = tagger.tag([["<script>", "chat"], [], *[["dort"]] * 60])
    shown = results._repr_html_()
    assert "<script>" not in shown and "&lt;script&gt;" in results[0]._repr_html_()
    assert shown.count("<section>") == 50 and "of 62 sentences" in shown
    assert ">pleut<" in tagger.tag_text(TEXT)._repr_html_()
    rules = shown.partition("</style>")[0].removeprefix("<style>").split("}")[:-1]
    assert all(rule.strip().startswith(".tagged") for rule in rules)
