"""`at-allennlp tag MODEL INPUT` streams a file through a trained tagger."""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from at_allennlp.commands.file_tagging import (
    check_spans,
    for_model,
    holds_documents,
    output_extension,
    tag_file,
    tag_in_turn,
    tag_into_one,
)
from at_allennlp.commands.input_flags import (
    add_input_flags,
    add_probability_flag,
    add_splitting_flags,
    positive_integer,
    read_options,
)
from at_allennlp.commands.plugins import add_package_flag, start_allennlp
from at_allennlp.decoding.record import ARCHIVE, EXPORT
from at_allennlp.errors import InputError
from at_allennlp.formats.destination import check_destination, find_inputs, process_each
from at_allennlp.formats.options import TagUse
from at_allennlp.formats.reading import FORMATS
from at_allennlp.formats.source import (
    STANDARD_STREAM,
    open_bytes,
)
from at_allennlp.runtime.writer import OUTPUTS, named_output

if TYPE_CHECKING:  # Importing it takes a while, which a mistake in the flags should not cost.
    from at_allennlp.tagger import Tagger

MODEL_HELP = "an export, a model.tar.gz or a run folder; or its URL"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Tag CoNLL-U, columns, tables, JSON, tokenised lines or raw text. CoNLL-U "
        "changes only in the model's columns, and a column file gains them at the end."
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files or folders, or - for standard input"
    )
    parser.add_argument(
        "-o",
        "--output",
        default=STANDARD_STREAM,
        help="by default standard output; for several inputs, a folder or one file of documents",
    )
    parser.add_argument(
        "--output-format",
        choices=OUTPUTS,
        help="by default what the output's extension says, or else the input's; "
        "jsonl has confidences and spans; "
        "documents has each text with its entities; "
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
    add_probability_flag(parser)
    add_package_flag(parser)
    add_input_flags(parser)
    add_splitting_flags(parser)


def load_for(args: argparse.Namespace, input_path: str) -> Tagger:
    """Slips in the arguments are reported before the model takes its time to load."""
    check_destination(args.output, input_path, *_model_files(args))
    named_output(None, args.output, "")
    if input_path != STANDARD_STREAM and not Path(input_path).is_fifo():
        with open_bytes(input_path):
            pass
    return load_tagger(args.model, args)


def _model_files(args: argparse.Namespace) -> list[Path]:
    return [Path(args.model), Path(args.model, ARCHIVE), Path(args.model, EXPORT)]


def load_tagger(path: str, args: argparse.Namespace) -> Tagger:
    from at_allennlp.tagger import Tagger, find_export, local_path

    model = local_path(path)
    if model.exists() and not find_export(model, args.cuda_device):
        start_allennlp()
    return Tagger.load(model, args.cuda_device, args.include_package)


def execute(args: argparse.Namespace) -> None:
    options = replace(read_options(args, TagUse.UNWANTED), by_line=args.stream)
    if args.stream:
        _check_streams(args.format)
    is_one_file = args.output == STANDARD_STREAM or args.output.endswith((".json", ".jsonl"))
    is_joined = is_one_file and holds_documents(args.output_format)
    places = find_inputs(args.inputs, args.output, is_joined)
    tagger = load_tagger(args.model, args) if places else load_for(args, args.inputs[0])
    tagger = tagger.with_min_probability(args.min_probability)
    check_spans(tagger, args.output_format)
    options = for_model(options, tagger, args.language, args.rules)
    n_best = args.n_best or 0
    if places and is_joined:
        check_destination(args.output, *places, *_model_files(args))
        tag_into_one(tagger, places, args.output, options, args.output_format)
    elif places:
        tag = partial(tag_in_turn, tagger, options, args.output_format, n_best)
        extension_of = partial(output_extension, options, args.output_format)
        process_each(places, Path(args.output), extension_of, tag)
    else:
        tag_file(tagger, args.inputs[0], args.output, options, args.output_format, n_best)


def _check_streams(format: str | None) -> None:
    names = [name for name, row in FORMATS.items() if row.streams]
    if format not in names:
        raise InputError(
            "With --stream the input cannot be looked at first. Give --format with one of "
            f"{', '.join(names)}."
        )
