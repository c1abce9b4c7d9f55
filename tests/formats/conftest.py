import pytest

from at_allennlp.errors import InputError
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
