import io
import random

import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats import source as source_module
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.source import Source


@pytest.mark.parametrize("block_size", [1, 2, 3, 7])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("ends", [("\n", "\r\n"), ("\r",), ("\r\r\n",)])
def test_lines_do_not_depend_on_where_blocks_end(monkeypatch, block_size, encoding, ends):
    monkeypatch.setattr(source_module, "_BLOCK_CHARACTERS", block_size)
    draw = random.Random(0)
    lines = [
        "".join(draw.choices("aé🦉\u2028\x85\f", k=draw.randrange(4))) + draw.choice(ends)
        for _ in range(60)
    ]
    source = Source(io.BytesIO(("\ufeff" + "".join(lines)).encode(encoding)), "a", encoding)
    assert source.head
    assert (list(source.lines()), source.bom) == (lines, "\ufeff")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig", "UTF8"])
def test_a_named_encoding(read, encoding):
    assert read("a.tsv", "Zoé\tX\n".encode(encoding), encoding=encoding) == [[("Zoé", "X")]]


@pytest.mark.parametrize(
    "content, line",
    [
        ("a\tO\r\nZoé\tO\n".encode("cp1252"), 2),
        (b"owls\tO\n\n" * 20_000 + b"\xe9\tO\n", 40_001),
        ("a\tO\n".encode("utf-16"), 1),
        ("a\tO\n".encode("utf-16-le"), 1),
        ("a\tO\né".encode()[:-1], 2),
    ],
    ids=["cp1252", "far in", "utf-16", "utf-16 without a mark", "cut short"],
)
def test_other_encodings_are_not_guessed(refusal, content, line):
    message = refusal("a.tsv", content)
    assert f"a.tsv, line {line}: " in message and "--encoding" in message


def test_an_endless_line_is_refused(refusal):
    assert "line 2: the line has more than" in refusal("a.conllu", "\n" + "a" * 6_000_000)


@pytest.mark.parametrize("name", ["a.tsv", "a.conllu", "a.jsonl", "a.txt", "a.pos", "a.mrg"])
@pytest.mark.parametrize("content", ["", "\ufeff", "\n \n"])
def test_an_empty_file_has_no_sentences(read, name, content):
    assert read(name, content) == []


def test_bad_paths_and_settings(tmp_path, refusal):
    for path in (tmp_path / "absent.tsv", tmp_path):
        with pytest.raises(InputError, match="readable file"):
            list(read_sentences(path))
    assert "not a text encoding" in refusal("a.tsv", "", encoding="base64")
    assert "not a format" in refusal("a.tsv", "", format="docx")
    assert "has no tags" in refusal("a.tsv", "", format="text")
    assert "have no tags" in refusal("a.tsv", "Owls hunt", format="lines")


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.tsv", "Owls\tNOUN\nhunt\tVERB\n"),
        ("a.csv", "word,tag\nOwls,NOUN\nhunt,VERB\n"),
        ("a.json", '[\n{"tokens": ["Owls", "hunt"],\n"tags": ["NOUN", "VERB"]}]'),
        ("a", "1\tOwls\t_\tNOUN" + "\t_" * 6 + "\n2\thunt\t_\tVERB" + "\t_" * 6),
        ("a.txt", "Owls/NOUN hunt/VERB\n"),
    ],
)
def test_blank_lines_at_the_start_hide_nothing(write, name, content):
    [sentence] = read_sentences(write(name, "\n" * 70_000 + content))
    assert (sentence.words, sentence.tags) == (["Owls", "hunt"], ["NOUN", "VERB"])
    assert sentence.line > 70_000
