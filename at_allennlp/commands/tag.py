"""`at-allennlp tag MODEL INPUT` streams a file through a trained tagger."""

import argparse
import codecs
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from allennlp.commands import Subcommand
from tqdm import tqdm

from at_allennlp.commands.input_flags import add_input_flags, input_options, positive_integer
from at_allennlp.formats import writing
from at_allennlp.formats.conllu import TAG_FIELDS, UNIVERSAL_TAGS, tag_field
from at_allennlp.formats.destination import check_destination, open_destination
from at_allennlp.formats.errors import InputError, quoted
from at_allennlp.formats.reading import BY_EXTENSION, read_source
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import STANDARD_STREAM, PathLike, Source, open_bytes, open_source

if TYPE_CHECKING:
    from at_allennlp.tagger import TaggedSentence, Tagger

logger = logging.getLogger(__name__)

_BATCH_WORDS = 20_000
_BATCH_BYTES = 4_000_000


@Subcommand.register("tag")
class Tag(Subcommand):
    requires_plugins = False

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = parser.add_parser(
            self.name,
            help="Tag a file with a trained model.",
            description="Tag CoNLL-U, columns, JSON lines, tokenised lines or raw text. CoNLL-U "
            "changes only in its tag column, and a column file gains a last column.",
        )
        subparser.add_argument("model", metavar="MODEL", help="a model.tar.gz or its run folder")
        subparser.add_argument("input", metavar="INPUT", help="a file, or - for standard input")
        subparser.add_argument("-o", "--output", help="a file; by default standard output")
        subparser.add_argument(
            "--output-format",
            choices=writing.OUTPUT_FORMATS,
            help="by default the input's (conllu for raw text); jsonl has confidences and spans",
        )
        subparser.add_argument(
            "--n-best",
            type=positive_integer,
            metavar="N",
            help="add the N likeliest tag sequences to jsonl output",
        )
        subparser.add_argument("--cuda-device", type=int, default=-1, help="a GPU's number")
        subparser.add_argument(
            "--include-package",
            action="append",
            default=[],
            metavar="PACKAGE",
            help="import a package that registers parts of the model",
        )
        add_input_flags(subparser)
        subparser.set_defaults(func=_tag_from_args)
        return subparser


def _tag_from_args(args: argparse.Namespace) -> None:
    from at_allennlp.tagger import Tagger

    # Slips in the arguments are reported before the model takes its time to load.
    options = input_options(args)
    output = STANDARD_STREAM if args.output is None else args.output
    check_destination(output, args.input, args.model, Path(args.model, "model.tar.gz"))
    if args.input != STANDARD_STREAM and not Path(args.input).is_fifo():
        with open_bytes(args.input):
            pass
    tagger = Tagger.load(args.model, cuda_device=args.cuda_device)
    tag_file(
        tagger,
        args.input,
        output,
        output_format=args.output_format,
        n_best=args.n_best or 0,
        **options,
    )


def tag_file(
    tagger: "Tagger",
    input_path: PathLike,
    output_path: PathLike = STANDARD_STREAM,
    *,
    format: str | None = None,
    output_format: str | None = None,
    word_column: int | None = None,
    tag_column: int | str | None = None,
    encoding: str = "utf-8",
    language: str | None = None,
    n_best: int = 0,
) -> int:
    """Tag a file in bounded memory, and return how many words it has. Options are `tag`'s flags."""
    check_destination(output_path, input_path)
    names_field = tag_column in TAG_FIELDS
    trained_word_column = tagger.reader_settings.get("word_column")
    with open_source(input_path, encoding) as source:
        reading = read_source(
            source,
            format,
            word_column=word_column,
            tag_column=None if names_field else tag_column,
            language=language or tagger.language or "xx",
            tagged=False,
            usual_word_column=trained_word_column,
        )
        output_format = _output_format(output_format, reading.format, output_path, n_best)
        if tag_column is None or not (names_field or reading.format == "conllu"):
            tag_column = _trained_field(tagger)
        writer = _Writer(source, reading.format, output_format, tag_field(tag_column))

        # Tagged text on the same terminal would tear the bar, and shows progress by itself.
        to_terminal = os.fspath(output_path) == STANDARD_STREAM and sys.stdout.isatty()
        quiet = to_terminal or not sys.stderr.isatty()
        count = 0
        with (
            open_destination(output_path) as output,
            tqdm(desc="Tagging", unit=" words", unit_scale=True, disable=quiet) as progress,
        ):
            for batch in _batches(reading.sentences, source):
                sentences = [sentence.words for sentence in batch]
                results = tagger.tag(sentences, n_best, confidences=output_format == "jsonl")
                writer.write(output, batch, results)
                words = sum(map(len, sentences))
                count += words
                progress.update(words)
            writer.finish(output)
    return count


def _output_format(chosen: str | None, input_format: str, path: PathLike, n_best: int) -> str:
    format = chosen or (input_format if input_format in writing.OUTPUT_FORMATS else "conllu")
    if format not in writing.OUTPUT_FORMATS:
        raise InputError(f"The output formats are {', '.join(writing.OUTPUT_FORMATS)}.")
    if n_best and format != "jsonl":
        raise InputError(f"{format} has no place for --n-best. Add --output-format jsonl.")
    suggested = BY_EXTENSION.get(Path(path).suffix.lower())
    if not chosen and suggested in writing.OUTPUT_FORMATS and suggested != format:
        logger.warning(
            "%s is written as %s. For %s, add --output-format %s.", path, format, *[suggested] * 2
        )
    return format


def _trained_field(tagger: "Tagger") -> str:
    """The CoNLL-U column that the model learned; else UPOS if most of its tags belong there."""
    trained = str(tagger.reader_settings.get("tag_column")).lower()
    if trained in TAG_FIELDS:
        return trained
    universal = UNIVERSAL_TAGS.intersection(tagger.labels)
    return "upos" if len(universal) > len(tagger.labels) / 2 else "xpos"


def _batches(sentences: Iterable[Sentence], source: Source) -> Iterator[list[Sentence]]:
    batch = []
    words = start = 0
    for sentence in sentences:
        batch.append(sentence)
        words += len(sentence.words) or 1
        if words >= _BATCH_WORDS or source.bytes_read - start >= _BATCH_BYTES:
            yield batch
            batch, words, start = [], 0, source.bytes_read
    if batch:
        yield batch


class _Writer:
    """Turns results into the output's bytes."""

    def __init__(self, source: Source, input_format: str, format: str, tag_index: int) -> None:
        self._source = source
        self._format = format
        self._tag_index = tag_index
        self._in_place = format == input_format and format in ("conllu", "columns")
        self._bom_due = self._in_place
        self._written = self._left_out = 0
        self._encoder = (
            codecs.getincrementalencoder("utf-8")("backslashreplace")
            if format == "jsonl"
            else codecs.getincrementalencoder(source.encoding)()
        )

    def write(
        self, output: IO[bytes], sentences: list[Sentence], results: list["TaggedSentence"]
    ) -> None:
        texts = [self._source.bom if self._bom_due else ""]
        self._bom_due = False
        for sentence, result in zip(sentences, results, strict=True):
            try:
                texts.append(self._text(sentence, result))
            except InputError as error:
                raise self._source.error(sentence.line, str(error)) from None
        try:
            output.write(self._encoder.encode("".join(texts)))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._source.name}: the output holds {quoted(error.object[error.start])}, which "
                f"{self._source.encoding} lacks. Convert the input to UTF-8, or use "
                "--output-format jsonl."
            ) from None
        output.flush()

    def finish(self, output: IO[bytes]) -> None:
        self.write(output, [], [])  # A file may hold nothing but its byte-order mark.
        if self._left_out:
            logger.warning(
                "Empty sentences left out, as %s cannot hold them: %d. jsonl keeps them.",
                self._format,
                self._left_out,
            )

    def _text(self, sentence: Sentence, result: "TaggedSentence") -> str:
        if self._in_place:
            if self._format == "conllu":
                return writing.retag_conllu(sentence, result.tags, self._tag_index)
            return writing.append_column(sentence, result.tags)
        if sentence.source_lines and not sentence.words:
            return ""
        if self._format == "jsonl":
            return writing.as_json(sentence, result.to_json())
        if self._format == "lines":
            return writing.as_line(sentence, result.tags)
        if not sentence.words:
            self._left_out += 1
            return ""
        if self._format == "columns":
            return writing.as_columns(sentence, result.tags)
        self._written += 1
        return writing.as_conllu(sentence, result.tags, self._tag_index, self._written)
