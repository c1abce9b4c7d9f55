"""`tag` on several files, on a folder, and on a pipe that stays open."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from at_allennlp.formats.destination import process_each


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    Path("in/story.txt").write_text("Ada visits Lima.")
    Path("in/deep/words.tsv").write_text("Oslo\nnear\n")
    Path("in/.hidden").write_bytes(b"\xff")


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_folder_keeps_its_layout_and_each_output_is_as_if_alone(cli, span_run):
    for _ in range(2):  # The second time, the outputs are not taken for inputs.
        assert cli("tag", span_run, "in", "-o", "in/out")[0] == 0
    assert files_in("in/out") == {
        "story.conllu": cli("tag", span_run, "in/story.txt")[1],
        "deep/words.tsv": "Oslo\tB-LOC\nnear\tO\n",
    }


def test_a_bad_file_does_not_stop_the_others(cli, span_run):
    Path("bad.txt").write_bytes(b"\xff")
    inputs = "bad.txt", "in/story.txt"
    status, _, err = cli("tag", span_run, *inputs, "-o", "out", "--output-format", "jsonl")
    assert status == 1 and "1 of the 2 files failed" in err
    assert list(files_in("out")) == ["story.jsonl"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["in"], "Name it with -o"),
        (["in", "-o", "in"], "both an input and the output"),
        (["in/deep/words.tsv", "-o", "in/deep"], "is also an input"),
        (["in/story.txt", "story.txt", "-o", "out"], "would both be written to out/story.conllu"),
        (["in/story.txt", "absent.txt", "-o", "out"], "absent.txt is neither"),
        (["-", "--stream"], "Give --format"),
    ],
)
def test_nothing_is_written_for_a_request_that_would_lose_something(
    cli, span_run, arguments, message
):
    Path("story.txt").write_text("Oslo")
    Path("in/.hidden").unlink()
    before = files_in(".")
    status, _, err = cli("tag", span_run, *arguments)
    assert status == 1 and message in err
    assert files_in(".") == before


@pytest.mark.parametrize(
    "format, question",
    [
        ("lines", "near Lima\n"),
        ("text", "near Lima\r\n"),
        ("jsonl", '{"tokens": ["near", "Lima"]}\n'),
        ("conllu", "1\tnear" + "\t_" * 8 + "\n2\tLima" + "\t_" * 8 + "\n\n"),
    ],
)
def test_each_sentence_is_answered_before_the_next_is_sent(span_run, format, question):
    program = Path(sys.executable).with_name("at-allennlp")
    flags = "--stream", "--format", format, "--output-format", "jsonl"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([program, "tag", span_run, "-", *flags], **pipes) as process:
        for _ in range(3):
            process.stdin.write(question.encode())
            assert select.select([process.stdout], [], [], 120)[0]
            assert json.loads(process.stdout.readline())["tags"] == ["O", "B-LOC"]
        process.stdin.close()
        assert process.stdout.read() == b"" and process.wait() == 0


def test_each_input_is_looked_at_a_few_times_however_many_outputs_exist(monkeypatch):
    names = [Path(f"{number}.tsv") for number in range(50)]
    for folder in ("many", "out"):
        Path(folder).mkdir()
        for name in names:
            (folder / name).touch()
    looks, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **how: looks.append(path) or stat(path, **how))
    places = {"many" / name: name for name in names}
    process_each(places, Path("out"), lambda path: ".tsv", lambda inputs: [None] * len(inputs))
    assert len(names) <= len(looks) <= 5 * len(names)
