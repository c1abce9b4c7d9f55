"""`tag_text`, and the spaCy component."""

import json
from pathlib import Path

import pytest
import spacy

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.evaluation.gold import read_gold

TEXT = "\ufeffferries link  Cape\r\nVerde. 🦉 Ada visits Lima\n\n the\0Oslo"


def test_words_and_spans_carry_their_place_in_the_text(span_run):
    sentences = Tagger.load(span_run).tag_text(TEXT)
    texts = ["ferries link  Cape\r\nVerde.", "🦉 Ada visits Lima", "the\0Oslo"]
    assert [sentence.text for sentence in sentences] == texts
    for sentence in sentences:
        assert [TEXT[start:end] for start, end in sentence.offsets] == sentence.tokens
    (span,) = sentences[0].spans
    assert (span.label, span.start, span.end) == ("LOC", 2, 4)
    assert span.text == TEXT[span.start_char : span.end_char] == "Cape\r\nVerde"
    assert json.loads(json.dumps(sentences[0].to_json()))["spans"][0]["start_char"] == 15


def test_no_text_gives_no_sentences_and_words_are_refused(span_run):
    tagger = Tagger.load(span_run)
    assert tagger.tag_text(" \n") == []
    with pytest.raises(InputError, match="use `tag`"):
        tagger.tag_text(["Ada"])


def pipeline(run, *before):
    nlp = spacy.blank("en")
    for name in before:
        nlp.add_pipe(name)
    nlp.add_pipe("at_allennlp", config={"model": str(run / "tagger.zip")})
    return nlp


@pytest.mark.parametrize("before", [[], ["sentencizer"]])
def test_the_component_sets_entities(span_run, before):
    texts = ["ferries link Cape\nVerde. Ada visits  Lima", "", "\n"]
    first, *others = pipeline(span_run, *before).pipe(texts)
    found = [(entity.text, entity.label_) for entity in first.ents]
    assert found == [("Cape\nVerde", "LOC"), ("Ada", "PER"), ("Lima", "LOC")]
    assert [doc.ents for doc in others] == [(), ()]


def test_the_component_sets_every_column_and_can_be_saved(full_run, tmp_path):
    pipeline(full_run).to_disk(tmp_path / "pipeline")
    article, noun, *_ = spacy.load(tmp_path / "pipeline")("The bapoken gedutikt Mulak.")
    assert (noun.pos_, noun.tag_, noun.lemma_) == ("NOUN", "NN", "bapok")
    assert (str(noun.morph), str(article.morph)) == ("Case=Nom|Number=Plur", "")


def test_a_model_keeps_its_own_words_whole_in_tagging_and_in_scoring(tmp_path):
    tagger = Tagger.load(Path(__file__).parents[2] / "fixtures/archives/export_1_bottlenecks.zip")
    tagger.network.has_seen = "Saint-Louis".__eq__
    (sentence,) = tagger.tag_text("Saint-Louis and Saint-Denis")
    assert sentence.tokens == ["Saint-Louis", "and", "Saint", "-", "Denis"]
    (path := tmp_path / "a.jsonl").write_text('{"text": "Saint-Louis", "label": [[0, 11, "LOC"]]}')
    assert read_gold(tagger.network, path, {}).sentences[0].words == ["Saint-Louis"]
