"""Tagging CoNLL-U by stretches gives what tagging it by sentences gives: bytes, or a message."""

import io
import random
from types import SimpleNamespace

import pytest

from at_allennlp import Tagger
from at_allennlp.commands import tag
from at_allennlp.core.record import Column
from at_allennlp.core.results import TaggedColumn
from at_allennlp.errors import InputError
from at_allennlp.formats import source
from at_allennlp.formats.conllu_stretches import read_stretches
from at_allennlp.models.network import TorchNetwork
from at_allennlp.runtime import batches

WORDS = ["le", "Zoé", "猫", '"', '""', "1 000", "#", "_", "3-4", "a\u2028b", "🦉", '"a']
SLIPS = [*'\t\n\r "#1-.0', "\n\n", "\ufeff", "\r\r\n", '\t"a,b"', "\n# global.columns = ID\n", "٣"]


class EchoNetwork:
    """Its tags show the words that it was given, and where."""

    language, labels, reader_settings = "xx", ["NOUN"], {}
    splitter, reads_neighbours, is_exported = None, False, False
    begin_tags = TorchNetwork.begin_tags

    def __init__(self, *columns):
        self.record = SimpleNamespace(columns=list(map(Column, columns)))

    def predict(self, texts, confidences, n_best):
        def column(name, words):
            tags = [f"{name}<{word.replace('!', chr(9))}>{at}" for at, word in enumerate(words)]
            return TaggedColumn(tags)

        names = [column.name for column in self.record.columns]
        return [{name: column(name, words) for name in names} for words in texts]


def row(number, word):
    return f"{number}\t{word}\tlemma\tX\t_\t_\t0\t_\t_\tSpaceAfter=No\n"


def regular_file(draw):
    text = ""
    for _ in range(24):
        text += draw.choice(["", "# text = a\tb\n", "# newdoc\n# sent_id = é\n", "# alone\n\n"])
        for number in range(1, draw.choice([2, 3, 13])):
            text += row(f"{number}-{number + 1}", "du") * (draw.random() < 0.1)
            text += row(number, draw.choice(WORDS))
            text += row(f"{number}.1", "e") * (draw.random() < 0.1)
        text += draw.choice(["\n", "\n", "\n\n"])
    return text.replace("\n", draw.choice(["\n", "\r\n"]))


@pytest.fixture
def both(tmp_path, monkeypatch):
    """The outcome by stretches, which it holds to the outcome by sentences."""
    monkeypatch.setattr(batches, "_BATCH_WORDS", 75)
    monkeypatch.setattr(source, "_BLOCK_BYTES", 200)

    def outcome(tagger, encoding):
        try:
            count = tag.tag_file(tagger, tmp_path / "a.conllu", tmp_path / "out", encoding=encoding)
        except InputError as error:
            return str(error)
        return count, (tmp_path / "out").read_bytes()

    def compare(text, columns=("tags",), encoding="utf-8"):
        (tmp_path / "a.conllu").write_bytes(text.encode(encoding))
        tagger = Tagger(EchoNetwork(*columns))
        quick = outcome(tagger, encoding)
        with monkeypatch.context() as patch:
            patch.setattr(tag, "tagged_stretches", lambda *_: ())
            assert quick == outcome(tagger, encoding)
        return quick

    return compare


def test_a_regular_file_is_read_in_stretches_to_its_last_sentence(monkeypatch):
    monkeypatch.setattr(source, "_BLOCK_BYTES", 200)
    for seed in range(20):
        opened = source.Source(io.BytesIO(regular_file(random.Random(seed)).encode()), "a")
        stretches = list(read_stretches(opened, 75, 10_000))
        assert len(stretches) > 2
        assert sum(len(stretch.lengths) for stretch in stretches) == 24
        assert not "".join(opened.lines()).strip()


@pytest.mark.parametrize("columns", [["tags"], ["upos", "feats", "lemma", "xpos"], ["upos", "ne"]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_regular_files(both, columns, encoding):
    for seed in range(5):
        count, _ = both(regular_file(random.Random(seed)), columns, encoding)
        assert count >= 24


def test_files_with_a_slip_anywhere(both):
    draw, refused = random.Random(0), 0
    for _ in range(600):
        text = regular_file(draw)
        edges = [at for at, character in enumerate(text) if character in "\t\n"]
        place = draw.choice(edges) + draw.choice([-1, 0, 1])
        slip = draw.choice([*SLIPS, "", "", ""])
        refused += isinstance(both(text[:place] + slip + text[place + draw.choice([0, 1]) :]), str)
    assert 100 < refused < 500


@pytest.mark.parametrize("word", ["", " a", "a ", '"a,b"', '""""', "a!b", "x" * 10_001])
def test_an_unusual_word_late_in_a_file(both, word):
    both((row(1, "a") + "\n") * 60 + "# c\n" + row(1, "a") + row(2, word) + "\n")


@pytest.mark.parametrize(
    "number", ["", "02", "2-", "-", ".", "2.", "-2", "2a", "2 ", "1-2-3", "20000000", "200000000"]
)
def test_an_unusual_id_is_left_to_the_ordinary_reader(both, number):
    text = row(1, "a") + row(number, "b") + "\n"
    assert not list(read_stretches(source.Source(io.BytesIO(text.encode()), "a"), 75, 10_000))
    both(text)


def test_a_control_character_does_not_pass_for_a_tab(both):
    assert "line 1" in both(row(1, "a").replace("lemma\t", "lemma\x08") + "\n")


def test_a_sentence_that_is_too_long(both, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_WORDS", 12_000)
    monkeypatch.setattr(source, "_BLOCK_BYTES", 65_536)
    assert "10,000 words" in both("".join(row(n, "a") for n in range(1, 10_002)) + "\n")
