"""`at-allennlp tag MODEL INPUT` streams a file through a trained tagger."""

import argparse
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from at_allennlp.commands.input_flags import add_input_flags, input_options, positive_integer
from at_allennlp.commands.plugins import add_package_flag, start_allennlp
from at_allennlp.errors import InputError
from at_allennlp.formats import writing
from at_allennlp.formats.conllu import TAG_FIELDS, tag_field
from at_allennlp.formats.destination import check_destination, open_destination
from at_allennlp.formats.reading import BY_EXTENSION, read_source
from at_allennlp.formats.sentence import Sentence
from at_allennlp.formats.source import STANDARD_STREAM, PathLike, Source, open_bytes, open_source
from at_allennlp.moved import forwarding
from at_allennlp.runtime.tagger import Tagger, conllu_field
from at_allennlp.runtime.writer import Writer

logger = logging.getLogger(__name__)

_BATCH_WORDS = 20_000
_BATCH_BYTES = 4_000_000


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "tag",
        help="Tag a file with a trained model.",
        description="Tag CoNLL-U, columns, JSON lines, tokenised lines or raw text. CoNLL-U "
        "changes only in the model's columns, and a column file gains them at the end.",
    )
    parser.add_argument("model", metavar="MODEL", help="a model.tar.gz or its run folder")
    parser.add_argument("input", metavar="INPUT", help="a file, or - for standard input")
    parser.add_argument("-o", "--output", help="a file; by default standard output")
    parser.add_argument(
        "--output-format",
        choices=writing.OUTPUT_FORMATS,
        help="by default the input's (conllu for raw text); jsonl has confidences and spans",
    )
    parser.add_argument(
        "--n-best",
        type=positive_integer,
        metavar="N",
        help="add the N likeliest tag sequences to jsonl output",
    )
    parser.add_argument("--cuda-device", type=int, default=-1, help="a GPU's number")
    add_package_flag(parser)
    add_input_flags(parser)
    parser.set_defaults(func=_tag_from_args)
    return parser


def _tag_from_args(args: argparse.Namespace) -> None:
    # Slips in the arguments are reported before the model takes its time to load.
    options = input_options(args)
    output = STANDARD_STREAM if args.output is None else args.output
    check_destination(output, args.input, args.model, Path(args.model, "model.tar.gz"))
    if args.input != STANDARD_STREAM and not Path(args.input).is_fifo():
        with open_bytes(args.input):
            pass
    start_allennlp()
    tagger = Tagger.load(args.model, args.cuda_device, args.include_package)
    tag_file(
        tagger,
        args.input,
        output,
        output_format=args.output_format,
        n_best=args.n_best or 0,
        **options,
    )


def tag_file(
    tagger: Tagger,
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
    if names_field and tagger.reader_settings.get("columns"):
        raise InputError("This model writes each column to its own field. Drop --tag-column.")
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
            tag_column = conllu_field(tagger)
        writer = Writer(source, reading.format, output_format, tag_field(tag_column))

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


__getattr__ = forwarding(__name__)
