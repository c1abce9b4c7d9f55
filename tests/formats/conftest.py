import argparse
import json

import pytest

from at_allennlp.commands.main import add_command
from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.formats.reading import read_sentences


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read(write):
    """A text's sentences as lists of (word, tag)."""

    def read_text(name, content, **options):
        sentences = read_sentences(write(name, content), **options)
        return [list(zip(each.words, each.tags, strict=True)) for each in sentences]

    return read_text


@pytest.fixture
def refusal(read):
    def message(name, content, **options):
        with pytest.raises(InputError) as caught:
            read(name, content, **options)
        return str(caught.value)

    return message


@pytest.fixture
def convert(tmp_path):
    """What `at-allennlp convert` writes for a file."""

    def run(path, *flags, output="converted.jsonl"):
        parser = add_command(argparse.ArgumentParser().add_subparsers(), "convert")
        args = parser.parse_args([str(path), "-o", str(tmp_path / output), *flags])
        args.func(args)
        return (tmp_path / output).read_bytes().decode(errors="replace")

    return run


@pytest.fixture
def shown(convert):
    """A file's sentences as `word/TAG ...`, or with their spans as `[word word]LABEL`."""

    def show(record):
        words, tags = list(record["tokens"]), record["tags"]
        spans = extract_spans(tags)
        if not spans and set(tags) != {"O"}:
            return " ".join(f"{word}/{tag or '_'}" for word, tag in zip(words, tags))
        for label, start, end in spans:
            words[start] = "[" + words[start]
            words[end - 1] += "]" + label
        return " ".join(words)

    return lambda *arguments: [show(json.loads(line)) for line in convert(*arguments).splitlines()]
