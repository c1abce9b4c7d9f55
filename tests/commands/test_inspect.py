import sys

import pytest
from allennlp.commands import parse_args

import at_allennlp.plugin  # noqa: F401
from at_allennlp.errors import InputError


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    """For each file, what is printed under each heading."""
    monkeypatch.chdir(tmp_path)

    def run(files, *flags):
        for name, content in files.items():
            if content is not None:
                (tmp_path / name).write_text(content, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["at-allennlp", "inspect", *files, *flags])
        _, args = parse_args()
        args.func(args)
        blocks = [block.splitlines() for block in capsys.readouterr().out.split("\n\n")]
        assert [block[0] for block in blocks] == list(files)
        return [dict(map(str.strip, row.split(":", 1)) for row in block[1:]) for block in blocks]

    return run


def test_counts_and_what_later_files_add(inspect):
    train, test = inspect(
        {
            "train.tsv": "Zoé\tB-PER\nin\tO\nOslo\tB-LOC\n\nin\t_\nin\tO\nLima\tI-LOC\n",
            "test.conll": "Zoe\u0301 S-PER\nin O\nAcme B-ORG\nAcme E-ORG\n",
        }
    )
    assert train == {
        "format": "columns (2, separated by tabs; words in 1, tags in 2)",
        "scheme": "IOB2",
        "sentences": "2 (the longest has 3 words)",
        "words": "6 (4 distinct)",
        "labels": "4 (O 2, B-PER 1, B-LOC 1, I-LOC 1)",
        "unknown tags": "1",
        "spans": "3 (LOC 2, PER 1)",
        "ill-formed": "1",
        "first words": "Zoé/B-PER in/O Oslo/B-LOC",
    }
    assert test["scheme"] == "BIOES"
    assert test["overlap"].startswith("0 ")
    assert test["unseen words"] == "2, 50.0%, 1 distinct (Acme 2)"
    assert test["unseen labels"] == "1 (ORG 1)"


def test_plain_tags_and_other_formats(inspect, tmp_path):
    (tmp_path / "wsj").mkdir()
    (tmp_path / "wsj" / "wsj_0001.mrg").write_text("((S (NNS Owls) (VBP hunt)))")
    conllu = "1\tOwls\t_\tNOUN\tNNS\t_\t_\t_\t_\t_\n"
    first, folder, text = inspect(
        {"a.conllu": conllu, "wsj": None, "a.txt": "Owls hunt. Go"}, "--tag-column", "xpos"
    )
    assert (first["scheme"], first["labels"]) == ("none (plain tags)", "1 (NNS 1)")
    assert (folder["format"], folder["unseen labels"]) == ("ptb", "1 (VBP 1)")
    assert (text["format"], text["scheme"], text["words"][0]) == ("text", "none (no tags)", "4")


def test_columns_are_chosen_by_flags(inspect):
    files = {"a.iob2": "1\tOslo\tB-LOC\t-\tanna\n"}
    with pytest.raises(InputError, match="--word-column"):
        inspect(files)
    assert "no --tag-column" in inspect(files, "--word-column", "2")[0]["format"]
    [shown] = inspect(files, "--word-column", "2", "--tag-column", "3")
    assert shown["first words"] == "Oslo/B-LOC"


def test_words_cannot_drive_the_terminal(inspect):
    assert inspect({"a.tsv": "\x1b[2J\tX\n \tX\n"})[0]["first words"] == "'\\x1b[2J'/X ' '/X"


def test_a_mistyped_language_is_refused(inspect):
    with pytest.raises(InputError, match="'french'"):
        inspect({"a.txt": "Oui"}, "--language", "french")


@pytest.mark.parametrize("flags", [("--word-column", "0"), ("--tag-column", "-1")])
def test_bad_flags(inspect, flags, capsys):
    with pytest.raises(SystemExit):
        inspect({"a.tsv": ""}, *flags)
    assert "from 1 up" in capsys.readouterr().err


def test_sentences_that_the_first_file_has_too(inspect):
    _, test = inspect({"a.tsv": "Owls\tX\nhunt\tY\n", "b.tsv": "owls X\nhunt Y\n\n" * 2 + "hunt Y"})
    assert test["overlap"] == "2 of its sentences are also in a.tsv"
