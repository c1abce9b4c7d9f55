"""`at-allennlp tag MODEL INPUT` streams a file through a trained tagger."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from at_allennlp.commands import folders
from at_allennlp.commands.input_flags import (
    add_input_flags,
    add_splitting_flags,
    input_options,
    positive_integer,
    read_options,
)
from at_allennlp.commands.plugins import add_package_flag, start_allennlp
from at_allennlp.decoding.record import ARCHIVE, EXPORT
from at_allennlp.errors import InputError
from at_allennlp.formats import streaming, writing
from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.destination import check_destination, open_destination
from at_allennlp.formats.options import ColumnName, Reading, ReadOptions, TagUse
from at_allennlp.formats.reading import BY_EXTENSION, TABLE, format_of, open_reading
from at_allennlp.formats.source import STANDARD_STREAM, PathLike, open_bytes, open_source
from at_allennlp.formats.tables.headings import column_index, index_of
from at_allennlp.runtime.batches import batches, tagged
from at_allennlp.runtime.tagger import choose_splitter, conllu_field, with_neighbours
from at_allennlp.runtime.writer import Writer
from at_allennlp.tagger import Tagger, find_export

logger = logging.getLogger(__name__)

_EXTENSIONS = {
    "conllu": ".conllu",
    "columns": ".tsv",
    "jsonl": ".jsonl",
    "lines": ".txt",
    "doccano": ".jsonl",
    "label-studio": ".json",
    writing.PAGE: ".html",
}
MODEL_HELP = "an export, a model.tar.gz or a run folder"


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "tag",
        help="Tag files with a trained model.",
        description="Tag CoNLL-U, columns, tables, JSON, tokenised lines or raw text. CoNLL-U "
        "changes only in the model's columns, and a column file gains them at the end.",
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files or folders, or - for standard input"
    )
    parser.add_argument(
        "-o",
        "--output",
        default=STANDARD_STREAM,
        help="a file, by default standard output; for several inputs, a folder",
    )
    parser.add_argument(
        "--output-format",
        choices=writing.MODEL_OUTPUT_FORMATS,
        help="by default the input's (conllu for raw text); jsonl has confidences and spans; "
        "doccano and label-studio have spans of characters, for those tools to import; "
        "html is a page to read",
    )
    parser.add_argument(
        "--n-best",
        type=positive_integer,
        metavar="N",
        help="add the N likeliest tag sequences to jsonl output",
    )
    parser.add_argument(
        "--stream",
        action="store_true",
        help="answer each sentence as it arrives, for a program that holds the pipe open",
    )
    parser.add_argument("--cuda-device", type=int, default=-1, help="a GPU's number")
    add_package_flag(parser)
    add_input_flags(parser)
    add_splitting_flags(parser)
    parser.set_defaults(func=_tag_from_args)
    return parser


def load_for(args: argparse.Namespace, input_path: str) -> Tagger:
    """Slips in the arguments are reported before the model takes its time to load."""
    input_options(args)
    check_destination(args.output, input_path, *_model_files(args))
    if input_path != STANDARD_STREAM and not Path(input_path).is_fifo():
        with open_bytes(input_path):
            pass
    return load_tagger(args.model, args)


def _model_files(args: argparse.Namespace) -> list[Path]:
    return [Path(args.model), Path(args.model, ARCHIVE), Path(args.model, EXPORT)]


def load_tagger(path: str, args: argparse.Namespace) -> Tagger:
    model = Path(path)
    if model.exists() and not find_export(model, args.cuda_device):
        start_allennlp()
    return Tagger.load(model, args.cuda_device, args.include_package)


def _tag_from_args(args: argparse.Namespace) -> None:
    options = input_options(args)
    options |= {"output_format": args.output_format, "n_best": args.n_best or 0}
    options |= {"rules": args.rules, "split_at_lines": args.split_at_lines}
    if args.stream:
        streaming.check_format(args.format)
    if folders.names_many(args.inputs, args.output):
        places = folders.find_inputs(args.inputs, args.output)
        tagger = load_tagger(args.model, args)
        check_spans(tagger, args.output_format)
        process = partial(tag_file, tagger, **options)
        folders.process_each(places, Path(args.output), partial(_extension, args), process)
    else:
        (path,) = args.inputs
        tag_file(load_for(args, path), path, args.output, stream=args.stream, **options)


def _extension(args: argparse.Namespace, path: Path) -> str:
    """An input's own, if its output has its format."""
    with open_source(path, args.encoding) as source:
        format = format_of(source, args.format, read_options(args, TagUse.IGNORED))
    output_format = args.output_format or TABLE[format].output
    is_table = args.output_format is None and format in ("csv", "hipe")
    is_kept = output_format == format != "jsonl" or is_table
    return path.suffix if is_kept else _EXTENSIONS[output_format]


def tag_file(
    tagger: Tagger,
    input_path: PathLike,
    output_path: PathLike = STANDARD_STREAM,
    *,
    format: str | None = None,
    output_format: str | None = None,
    word_column: ColumnName = None,
    tag_column: ColumnName = None,
    sentence_column: ColumnName = None,
    label_names: Sequence[str] | None = None,
    encoding: str = "utf-8",
    language: str | None = None,
    n_best: int = 0,
    stream: bool = False,
    rules: bool = False,
    split_at_lines: bool = False,
) -> int:
    """Tag a file in bounded memory, and return how many words it has. Options are `tag`'s flags."""
    check_destination(output_path, input_path)
    names_field = tag_column in TAG_FIELDS
    if names_field and tagger.reader_settings.get("columns"):
        raise InputError("This model writes each column to its own field. Drop --tag-column.")
    check_spans(tagger, output_format)
    options = ReadOptions(
        word_column=word_column,
        tag_column=None if names_field else tag_column,
        sentence_column=sentence_column,
        label_names=label_names,
        language=language or tagger.language or "xx",
        tag_use=TagUse.IGNORED,
        usual_word_column=tagger.reader_settings.get("word_column"),
        usual_sentence_column=tagger.reader_settings.get("sentence_column"),
        splitter=choose_splitter(tagger.network, rules, language),
        split_at_lines=split_at_lines,
    )
    with open_source(input_path, encoding, by_line=stream) as source:
        reading = (streaming.open_arriving if stream else open_reading)(source, format, options)
        # Asked for by name, columns have tabs between them and not commas.
        in_place = output_format is None or (
            output_format == TABLE[reading.format].output and reading.format != "csv"
        )
        output_format = choose_output_format(output_format, reading.format, output_path, n_best)
        writer = Writer(
            source,
            reading,
            output_format,
            _field(tagger, reading, tag_column),
            in_place=in_place and output_format in ("conllu", "columns"),
            columns=tagger.columns,
        )
        wants_confidences = output_format in ("jsonl", "label-studio", writing.PAGE)
        count = 0
        with open_destination(output_path) as output, _progress(output_path) as advance:
            read = (
                reading.sentences if stream else with_neighbours(tagger.network, reading.sentences)
            )
            parts = batches(read, source, one_by_one=stream)
            for batch, results in tagged(tagger, parts, n_best, wants_confidences, stream):
                writer.write(output, batch, results)
                words = sum(len(result.tokens) for result in results)
                count += words
                advance(words)
            writer.finish(output)
    return count


@contextmanager
def _progress(output_path: PathLike) -> Iterator[Callable[[int], object]]:
    # Tagged text on the same terminal would tear the bar, and shows progress by itself.
    to_terminal = os.fspath(output_path) == STANDARD_STREAM and sys.stdout.isatty()
    if to_terminal or not sys.stderr.isatty():
        yield lambda words: None
        return
    from tqdm import tqdm  # Late, as it would add a tenth to the start of a script's every call.

    with tqdm(desc="Tagging", unit=" words", unit_scale=True) as bar:
        yield bar.update


def check_spans(tagger: Tagger, output_format: str | None) -> None:
    if output_format in writing.SPAN_FORMATS and not tagger.has_spans:
        raise InputError(
            f"{output_format} holds spans, and this model gives plain tags. Use --output-format "
            "jsonl."
        )


def _field(tagger: Tagger, reading: Reading, tag_column: ColumnName) -> str:
    """The column of CoNLL-U that the tags go to."""
    if tag_column is None or not (tag_column in TAG_FIELDS or reading.format == "conllu"):
        trained = str(tagger.reader_settings.get("tag_column"))
        is_plus = reading.format == "conllu" and index_of(trained, reading.headings) is not None
        return trained if is_plus else conllu_field(tagger)
    if reading.format == "conllu" and reading.headings:
        return reading.headings[column_index(tag_column, reading.headings, "tag_column") or 0]
    return str(tag_column)


def names_page(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".html"


def choose_output_format(chosen: str | None, input_format: str, path: PathLike, n_best: int) -> str:
    format = chosen or (writing.PAGE if names_page(path) else TABLE[input_format].output)
    if format not in writing.MODEL_OUTPUT_FORMATS:
        raise InputError(f"The output formats are {', '.join(writing.MODEL_OUTPUT_FORMATS)}.")
    if n_best and format != "jsonl":
        raise InputError(f"{format} has no place for --n-best. Add --output-format jsonl.")
    suggested = BY_EXTENSION.get(Path(path).suffix.lower())
    if not chosen and suggested in writing.OUTPUT_FORMATS and suggested != format:
        logger.warning(
            "%s is written as %s. For %s, add --output-format %s.", path, format, *[suggested] * 2
        )
    return format
