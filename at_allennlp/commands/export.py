"""`at-allennlp export MODEL -o tagger.zip` writes a file that tags without torch."""

import argparse
from pathlib import Path

from at_allennlp.commands.plugins import add_package_flag, start_allennlp
from at_allennlp.decoding.record import ARCHIVE, EXPORT
from at_allennlp.errors import InputError
from at_allennlp.formats.destination import check_destination
from at_allennlp.formats.source import STANDARD_STREAM
from at_allennlp.runtime.exported.container import is_export
from at_allennlp.tagger import local_path, weights_checksum


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.tar.gz or its folder")
    parser.add_argument("-o", "--output", default=EXPORT, help=f"by default {EXPORT}")
    add_package_flag(parser)


def execute(args: argparse.Namespace) -> None:
    args.model = local_path(args.model)
    if is_export(args.model):
        raise InputError(f"{args.model} is an export already. Give a {ARCHIVE} or its run folder.")
    check_destination(args.output, args.model, args.model / ARCHIVE)
    start_allennlp()
    from at_allennlp.export.writing import write_export
    from at_allennlp.models.loading import archive_or_folder, load_model

    archive = load_model(args.model, packages=args.include_package)
    run = args.model.parent if args.model.name == ARCHIVE else args.model
    config = archive.config.as_dict(quiet=True)
    reader, weights = (
        archive.validation_dataset_reader,
        weights_checksum(archive_or_folder(args.model)),
    )
    write_export(archive.model, reader, config, run, Path(args.output), weights)
    if args.output != STANDARD_STREAM:
        print(f"Wrote {args.output}.")
