"""Reading a pipe a sentence at a time, for a program that waits for each answer."""

from collections.abc import Iterator

from at_allennlp.errors import InputError
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.reading import open_reading
from at_allennlp.formats.source import Source
from at_allennlp.formats.tables.lines import read_lines
from at_allennlp.formats.text import one_sentence
from at_allennlp.sentence import Sentence, check_limits

# The others are known, or laid out, only by looking ahead.
ARRIVING_FORMATS = ("lines", "text", "jsonl", "conllu")


def check_format(format: str | None) -> None:
    if format not in ARRIVING_FORMATS:
        raise InputError(
            "With --stream the input cannot be looked at first. Give --format with one of "
            f"{', '.join(ARRIVING_FORMATS)}."
        )


def open_arriving(source: Source, format: str | None, options: ReadOptions) -> Reading:
    """A line is a sentence, but in CoNLL-U. `source` must be one that does not wait for more."""
    check_format(format)
    if format == "lines":
        return Reading("lines", read_lines(source))
    if format == "text":
        return Reading("text", _lines_of_text(source, options))
    return open_reading(source, format, options)


def _lines_of_text(source: Source, options: ReadOptions) -> Iterator[Sentence]:
    """Offsets count from the start of each line."""
    for number, line in enumerate(source.lines(), 1):
        try:
            sentence = one_sentence(line, options.language, options.splitter)
        except InputError as error:
            raise source.error(number, str(error)) from None
        check_limits(sentence.words, source.at(number))
        sentence.line = number
        yield sentence
