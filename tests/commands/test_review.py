"""Choosing what to correct, and the page that shows it."""

import argparse
import json
import tracemalloc
from html.parser import HTMLParser

import conllu
import pytest
from openpyxl import load_workbook

from at_allennlp.commands import review
from at_allennlp.commands.file_tagging import tag_file
from at_allennlp.commands.main import add_command
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn, TaggedSpan
from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.tagged_text import Column
from at_allennlp.tagger import Tagger


class Network:
    """A word with a capital is a name. Each q in a word halves the confidence in its tag."""

    language, read_options, splitter = "xx", ReadOptions(), None
    reads_neighbours = is_exported = False

    def __init__(self, scheme):
        self.labels = ["O", "B-PER", "I-PER"] if scheme else ["NOUN", "PROPN"]
        self.record = ModelRecord(columns=[Column("tags", scheme)])

    def has_seen(self, word):
        return False

    def predict_each(self, batches, confidences, n_best):
        return (self.predict(texts, confidences, n_best) for texts in batches)

    def predict(self, texts, confidences, n_best):
        return [{"tags": self._column(words)} for words in texts]

    def _column(self, words):
        tags = [self.labels[word[0].isupper()] for word in words]
        spans = [TaggedSpan(*span, 1.0) for span in extract_spans(tags)]
        confidences = [0.5 ** word.lower().count("q") for word in words]
        return TaggedColumn(tags, confidences, spans if "O" in self.labels else None)


@pytest.fixture
def reviewed(tmp_path):
    def run(name, content, *flags, scheme=None, output="out"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        parser = add_command(argparse.ArgumentParser().add_subparsers(), "review")
        paths = [str(tmp_path / name), "-o", str(tmp_path / output)]
        review.review(Tagger(Network(scheme)), parser.parse_args(["model", *paths, *flags]))
        return (tmp_path / output).read_text(encoding="utf-8", errors="replace")

    return run


@pytest.fixture
def picked(reviewed):
    def run(sentences, top):
        content = "".join(json.dumps({"tokens": each.split()}) + "\n" for each in sentences)
        lines = reviewed("a.jsonl", content, "--top", str(top)).splitlines()
        return [" ".join(json.loads(line)["tokens"]) for line in lines]

    return run


def test_the_worst_is_neither_the_longest_nor_a_fragment(picked):
    long, dense = "qa qb qc qd " + "and so on " * 10 + "end", "one qe two qf qg"
    assert picked(["all is well", "qh", long, "", dense], 3) == [dense, "qh", long]


def test_near_duplicates_are_left_out(picked):
    bulletin = "on day {} the qa river rose above the qb mark at {}"
    copies = [bulletin.format(day, place) for day in range(100) for place in ("noon", "night")]
    assert picked([*copies, "all is well"], 2) == [copies[0], "all is well"]


def test_a_doubtful_word_is_not_picked_over_and_over(picked):
    sentences = ["qqa is here", "we saw qqa", "who knows qb"]
    assert picked(sentences, 2) == ["qqa is here", "who knows qb"]


def test_memory_does_not_grow_with_the_file(reviewed, monkeypatch):
    monkeypatch.setattr("at_allennlp.runtime.tagger.BATCH_WORDS", 100)
    monkeypatch.setattr("at_allennlp.formats.source._BLOCK_CHARACTERS", 4096)

    def peak(count):
        content = "".join(f"w{n}\nq\n\n" for n in range(count))
        tracemalloc.start()
        reviewed("a.tsv", content, "--top", "1")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3000) < 2 * peak(750)


def test_conllu_keeps_its_comments_in_any_order(reviewed):
    content = "\n".join(f"# id = {w}\n1\t{w}" + "\t_" * 8 + "\n" for w in ("qa", "so", "Qqb"))
    found = conllu.parse(reviewed("a.conllu", content.rstrip(), "--top", "2"))
    assert [(s.metadata["id"], s[0]["upos"]) for s in found] == [("Qqb", "PROPN"), ("qa", "NOUN")]


LABELLED = "Ada\tS_PER\nmet\tO\nQi\tO\n\nsee\tO\nBo\tO\nCy\t_\n"


def test_labels_are_listed_by_how_sure_the_model_is_of_another(reviewed):
    first, second = reviewed("a.tsv", LABELLED, scheme="IOB2").splitlines()
    assert first.endswith(
        "a.tsv, line 6: 'Bo' is labelled 'O'; the model says 'B-PER' (100.0%), in 'see Bo Cy'"
    )
    assert "line 3: 'Qi'" in second and "(50.0%)" in second


def test_another_tasks_labels_are_refused_with_a_remedy_that_works(reviewed):
    with pytest.raises(InputError, match="are not the model's.*--ignore-labels"):
        reviewed("a.tsv", LABELLED)
    tagged = reviewed("a.tsv", LABELLED, "--ignore-labels", "--top", "1")
    assert tagged == "Ada\tPROPN\nmet\tNOUN\nQi\tPROPN\n\n"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


def test_the_page_marks_entities_doubt_and_disputed_labels(reviewed):
    page = Page(reviewed("a.tsv", LABELLED, scheme="IOB2", output="a.html"))
    assert [len(page.all(tag)) for tag in ("section", "mark", "del")] == [2, 4, 2]
    assert [each["title"] for each in page.all("span") if "title" in each] == ["50% sure"]


def test_users_text_stays_text_on_the_page_and_keeps_its_direction(tmp_path):
    words = ["<script>x()</script>", '"><img', "&amp;", "\x1b[2J"]
    lines = [{"tokens": words}, {"tokens": ["12", "שלום", "עולם", "טוב", "New", "York"]}]
    (tmp_path / "<b>.jsonl").write_text("\n".join(map(json.dumps, lines)))
    tag_file(Tagger(Network(None)), tmp_path / "<b>.jsonl", tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert not [*page.all("script"), *page.all("img"), *page.all("b")]
    assert all(f"{word}NOUN" in page.text for word in [*words[:3], r"\x1b[2J"])
    assert [each["dir"] for each in page.all("p")[1:]] == ["ltr", "rtl"]
    runs = [each for each in page.all("span") if "class" not in each]
    assert runs == [{"dir": "ltr"}]  # New York stays in its own order.


def test_a_sheet_is_marked_and_can_be_corrected_and_read(reviewed, tmp_path):
    content = json.dumps({"tokens": ["=1+1", "Quill", "007"]})
    reviewed("a.jsonl", content, scheme="IOB2", output="doubts.xlsx")
    book = load_workbook(path := tmp_path / "doubts.xlsx")
    rows = list(book.active.iter_rows(min_row=2, max_row=4))
    assert [row[1].value for row in rows] == ["=1+1", "Quill", "007"]
    assert {(row[1].data_type, row[1].number_format) for row in rows} == {("s", "@")}
    assert [(row[1].fill.patternType, row[3].value) for row in rows] == [
        (None, None),
        ("solid", "50%"),
        (None, None),
    ]
    rows[1][2].value = "B-ORG"
    book.save(path)
    # A run's other files may need a format and columns, which say nothing of this one.
    for options in ({}, {"tag_column": 2}, {"format": "conllu", "tag_column": "upos"}):
        (sentence,) = read_sentences(path, **options)
        assert (sentence.words, sentence.tags) == (["=1+1", "Quill", "007"], ["O", "B-ORG", "O"])
