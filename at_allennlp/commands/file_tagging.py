"""Streaming files through a tagger, in bounded memory."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from more_itertools import chunked, consume, flatten, peekable

from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.destination import check_destination
from at_allennlp.formats.documents import documents_of, split_documents
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.reading import FORMATS, format_of, open_reading
from at_allennlp.formats.source import (
    BOM,
    STANDARD_STREAM,
    PathLike,
    Source,
    open_source,
)
from at_allennlp.formats.tables.headings import index_of
from at_allennlp.runtime.review import Tagged
from at_allennlp.runtime.tagger import choose_splitter, conllu_field, tag_sentences, with_neighbours
from at_allennlp.runtime.writer import OUTPUTS, SHEET, Writer, named_output
from at_allennlp.sentence import Sentence

if TYPE_CHECKING:  # Importing it takes a while, which a mistake in the flags should not cost.
    from at_allennlp.tagger import Tagger

_SENTENCES_A_WRITE = 200
_CHARACTERS_PER_WORD = 300  # Beyond this, as in JSON with other data, text fills a batch too.


def for_model(
    options: ReadOptions, tagger: Tagger, language: str | None = None, rules: bool = False
) -> ReadOptions:
    """With the model's language, splitter and columns. `language` and `rules` are the flags."""
    return replace(
        options,
        language=language or tagger.language,
        trained=tagger.network.read_options,
        splitter=choose_splitter(tagger.network, rules, language),
    )


def output_extension(options: ReadOptions, chosen: str | None, path: Path) -> str:
    """An input's own, if its output has its format."""
    with open_source(path, options.encoding) as source:
        format = format_of(source, options)
    output_format = chosen or FORMATS[format].output
    is_table = chosen is None and format in ("hipe", SHEET)
    is_own = output_format == format != "jsonl" or is_table
    return source.extension if is_own else OUTPUTS[output_format].extension


def tag_file(
    tagger: Tagger,
    input_path: PathLike,
    output_path: PathLike = STANDARD_STREAM,
    options: ReadOptions | None = None,
    output_format: str | None = None,
    n_best: int = 0,
) -> None:
    """Tag a file in bounded memory."""
    options = options or for_model(ReadOptions(tag_use=TagUse.UNWANTED), tagger)
    with _open_writer(tagger, input_path, output_path, options, output_format, n_best) as writer:
        confidences = OUTPUTS[writer.format].shows_confidences
        batches = tagged_batches(tagger, writer.reading, options, n_best, confidences)
        writer.write(output_path, _with_progress(batches, output_path))


@contextmanager
def _open_writer(
    tagger: Tagger,
    input_path: PathLike,
    output_path: PathLike,
    options: ReadOptions,
    output_format: str | None,
    n_best: int,
) -> Iterator[Writer]:
    check_destination(output_path, input_path)
    # The likeliest sequences are one sentence's, so for those a text counts as one.
    options, field = _take_field(replace(options, whole_texts=not n_best), tagger)
    with open_reading(input_path, options) as reading:
        format = _output_format(output_format, reading, output_path, n_best)
        field = _field(tagger, reading, field, options.tag_column is not None)
        if holds_documents(format):
            reading.sentences = iter(documents_of(reading))
        yield Writer(reading, format, field, _keeps_lines(reading, format))


def tag_in_turn(
    tagger: Tagger, options: ReadOptions, format: str | None, n_best: int, inputs: dict[Path, Path]
) -> Iterator[InputError | None]:
    """Writes each output, and yields any fault. Reading runs ahead, so that files share batches."""
    writers: dict[Path, Writer] = {}
    faults: dict[Path, InputError] = {}
    end_of_file, size_of = Sentence([], []), _size_in(Source(io.BytesIO(), ""))

    def sentences() -> Iterator[Sentence]:
        nonlocal size_of
        for output, path in inputs.items():
            try:
                with _open_writer(tagger, path, output, options, format, n_best) as writer:
                    writers[output], size_of = writer, _size_in(writer.reading.source)
                    yield from _to_tag(tagger, writer.reading, options)
            except InputError as error:
                faults[output] = error
            yield end_of_file

    def checked(own: Iterable[Tagged], output: Path) -> Iterator[list[Tagged]]:
        yield from chunked(own, _SENTENCES_A_WRITE)
        if output in faults:
            raise faults[output]

    extensions = {output.suffix for output in inputs}
    scored = any(row.shows_confidences for row in OUTPUTS.values() if row.extension in extensions)
    batches = tag_sentences(tagger, sentences(), n_best, scored, lambda each: size_of(each))
    tagged = peekable(flatten(_with_progress(batches, "")))
    for output in inputs:
        if not tagged:  # The model itself has refused, which is no fault of one file.
            raise InputError(f"{inputs[output]} and the files after it were not tagged.")
        own = takewhile(lambda pair: pair[0] is not end_of_file, tagged)
        try:
            if output in writers:
                writers.pop(output).write(output, checked(own, output))
        except InputError as error:
            faults[output] = error
        consume(own)
        yield faults.pop(output, None)


def tag_into_one(
    tagger: Tagger, inputs: Iterable[Path], output: str, options: ReadOptions, format: str
) -> None:
    def documents() -> Iterator[Sentence]:
        for path in inputs:
            with open_reading(path, replace(options, whole_texts=True)) as reading:
                yield from documents_of(reading)

    reading = Reading(Source(io.BytesIO(), "The input"), "jsonl", documents())
    writer = Writer(reading, named_output(format, output, ""), "", in_place=False)
    writer.write(output, _with_progress(tagged_batches(tagger, reading, options), output))


def holds_documents(format: str | None) -> bool:
    return format is not None and OUTPUTS[format].needs_spans


def _take_field(options: ReadOptions, tagger: Tagger) -> tuple[ReadOptions, str | None]:
    """`--tag-column upos` or `xpos` says where the tags go, and nothing about the input."""
    if options.tag_column not in TAG_FIELDS:
        return options, None
    if tagger.network.read_options.columns:
        raise InputError("This model writes each column to its own field. Drop --tag-column.")
    return replace(options, tag_column=None), str(options.tag_column)


def _field(tagger: Tagger, reading: Reading, named: str | None, is_chosen: bool) -> str:
    """The column of CoNLL-U that the tags go to. `is_chosen`: by a number or a heading."""
    if named:
        return named
    if reading.format == "conllu" and is_chosen:
        return reading.tag_field
    trained = str(tagger.network.read_options.tag_column)
    is_heading = reading.format == "conllu" and index_of(trained, reading.headings) is not None
    return trained if is_heading else conllu_field(tagger.network)


def _keeps_lines(reading: Reading, format: str) -> bool:
    is_own = format in (reading.format, FORMATS[reading.format].output)
    return is_own and format in ("conllu", "columns", "csv", SHEET)


def tagged_batches(
    tagger: Tagger,
    reading: Reading,
    options: ReadOptions | None = None,
    n_best: int = 0,
    confidences: bool = True,
) -> Iterator[list[Tagged]]:
    """The file's sentences with their results, in order. `options` say how to split documents."""
    options, source = options or ReadOptions(), reading.source
    if not source.by_line:
        sentences = _to_tag(tagger, reading, options)
        yield from tag_sentences(tagger, sentences, n_best, confidences, _size_in(source))
        return
    for arrived in _as_they_arrive(reading):  # The next sentence may be slow to come.
        batch = list(split_documents(arrived, options, tagger.network.reads_neighbours))
        results = tagger.tag([sentence.words for sentence in batch], n_best, confidences)
        yield list(zip(batch, results, strict=True))


def _to_tag(tagger: Tagger, reading: Reading, options: ReadOptions) -> Iterator[Sentence]:
    sentences = with_neighbours(tagger.network, reading.sentences)
    return split_documents(sentences, options, tagger.network.reads_neighbours)


def _size_in(source: Source) -> Callable[[Sentence], int]:
    counted = 0

    def size_of(sentence: Sentence) -> int:
        nonlocal counted
        characters, counted = source.characters_read - counted, source.characters_read
        words = len(sentence.words) or len(sentence.source_lines) or 1
        return max(words, characters // _CHARACTERS_PER_WORD)

    return size_of


def _as_they_arrive(reading: Reading) -> Iterator[list[Sentence]]:
    """A batch ends where no whole sentence is waiting, or before a faulty one."""
    batch: list[Sentence] = []
    try:
        for sentence in reading.sentences:
            batch.append(sentence)
            lines = map(str.strip, reading.source.waiting_lines())
            has_words = any(line.lstrip(BOM)[:1] not in ("", "#") for line in lines)
            if not has_words or (reading.format == "conllu" and all(lines)):
                yield batch
                batch = []
    except InputError:
        yield from filter(None, [batch])
        raise
    yield batch


def _with_progress(
    batches: Iterable[list[Tagged]], output_path: PathLike
) -> Iterator[list[Tagged]]:
    # Tagged text on the same terminal would tear the bar, and shows progress by itself.
    to_terminal = os.fspath(output_path) == STANDARD_STREAM and sys.stdout.isatty()
    if to_terminal or not sys.stderr.isatty():
        yield from batches
        return
    from tqdm import tqdm  # Late, as it would add a tenth to the start of a script's every call.

    with tqdm(desc="Tagging", unit=" words", unit_scale=True) as bar:
        for batch in batches:
            yield batch
            bar.update(sum(len(sentence.words) for sentence, _ in batch))


def check_spans(tagger: Tagger, output_format: str | None) -> None:
    if output_format and OUTPUTS[output_format].needs_spans and not tagger.has_spans:
        raise InputError(
            f"{output_format} holds spans, and this model gives plain tags. Use --output-format "
            "jsonl."
        )


def _output_format(chosen: str | None, reading: Reading, path: PathLike, n_best: int) -> str:
    """A file keeps its format under its own extension, even one that names another."""
    usual = FORMATS[reading.format].output
    is_alike = Path(path).suffix.lower() == reading.source.extension and usual == reading.format
    format = usual if is_alike and chosen in (None, usual) else named_output(chosen, path, usual)
    if n_best and format != "jsonl":
        raise InputError(f"{format} has no place for --n-best. Add --output-format jsonl.")
    return format
