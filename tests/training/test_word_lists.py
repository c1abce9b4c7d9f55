"""`word_list_path`."""

import math

import pytest

from at_allennlp import Tagger
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.word_list import WordList
from at_allennlp.errors import InputError
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.tagged_text import read_tagged
from at_allennlp.modules.run_files import WORD_LISTS, stored_if_any
from at_allennlp.training.word_lists import read_word_list, store_word_lists
from at_allennlp.words.packing import Packing


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.tsv", "\ufeffsaw\tNOUN VERB\r\n\r\nad hoc\tADJ\t\r\n"),
        ("a.tsv", "saw\tNOUN\tVERB\nad hoc\tADJ"),
        ("a.txt", "saw NOUN VERB\nad hoc  ADJ\n"),
        ("a.txt", "saw\tNOUN|VERB\nad hoc\tADJ\n"),
        ("a.csv", 'saw,"NOUN, VERB"\n"ad hoc",ADJ\n'),
        ("a.csv", "saw;NOUN;VERB\nad hoc;ADJ;\n"),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    entries = read_word_list(tmp_path / name, "utf-8", {"NOUN", "VERB", "ADJ"})
    assert [entry[:2] for entry in entries] == [("saw", ["NOUN", "VERB"]), ("ad hoc", ["ADJ"])]


def raised(entries, labels, sentences, seen=()):
    words = [word for sentence in sentences for word in sentence.split()]
    packing = Packing([len(sentence.split()) for sentence in sentences])
    bonus = WordList({"entries": entries, "weight": 2}, labels, seen).bonus(words, packing)
    return [" ".join(name for name, value in zip(labels.names, row) if value) for row in bonus]


def test_a_dictionary_speaks_only_of_words_that_training_lacks():
    entries = {"saw": ["N", "V"], "owl": ["N"]}
    found = raised(entries, LabelSet(["N", "V", "D"]), ["the Owl SAW"], seen=["OWL"])
    assert found == ["", "", "N V"]


def test_the_longest_name_is_found_within_a_sentence_however_it_is_split():
    labels = LabelSet(["O", "B-X", "I-X", "L-X", "U-X"], "IOB2")
    entries = dict.fromkeys(["Bill", "St. John's", "St. John's Wood"], ["X"])
    sentences = ["bill BILL St . John's", "Wood", "st. john 's wood"]
    found = raised(entries, labels, sentences)
    assert set(found) == {"", "B-X I-X L-X U-X"}
    assert list(map(bool, found)) == [False, *[True] * 4, False, *[True] * 4]


@pytest.fixture
def stored(span_file, tmp_path):
    def store(content):
        (tmp_path / "names.tsv").write_text(content)
        corpus = read_tagged([span_file], ReadOptions())
        store_word_lists([tmp_path / "names.tsv"], "utf-8", corpus, tmp_path)
        return stored_if_any(tmp_path, WORD_LISTS)["tags"]

    return store


def test_the_weight_follows_the_agreement_with_the_corpus(stored, caplog):
    found = stored("Oslo\tLOC\nAda\tLOC\nferries\nQuito\nMars\tPLANET\n")
    assert found["entries"]["Quito"] == ["LOC", "PER"]
    assert found["weight"] == pytest.approx(2 * math.log((1 + 9) / (2 + 1)))
    assert "line 5: 'Mars' has the label 'PLANET'" in caplog.text


@pytest.mark.parametrize(
    "content, message", [("Oslo\tB-LOC\n", "line 1: .* labels: LOC PER"), ("\n", "no entry")]
)
def test_a_list_that_cannot_be_used_is_refused(stored, content, message):
    with pytest.raises(InputError, match=message):
        stored(content)


def test_the_list_is_stored_with_the_model_and_changes_nothing_else(
    train, span_run, span_file, tmp_path
):
    (tmp_path / "names.txt").write_text("Oslo\tLOC\nUlan Bator\tLOC\n")
    settings = {"train_data_path": str(span_file), "trainer.num_epochs": 6}
    run = train("columns_at", {**settings, "word_list_path": str(tmp_path / "names.txt")})
    (tmp_path / "names.txt").unlink()
    sentences = [["near", "Ulan", "Bator"], ["near", "Oslo", "Quito"]]

    def results(model):
        listed, other = Tagger.load(model).tag(sentences, n_best=200)
        wanted = (each for each in listed.n_best if each.tags == ["O", "B-LOC", "I-LOC"])
        return next(wanted).probability, other.confidences

    before, archive, export = map(
        results, [span_run / "model.tar.gz", run / "model.tar.gz", run / "tagger.zip"]
    )
    assert archive[0] > before[0] and archive[1] == pytest.approx(before[1], abs=1e-5)
    assert export[0] == pytest.approx(archive[0], abs=2e-3)
