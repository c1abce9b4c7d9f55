"""`at-allennlp study`: train a grid of variants, data sets and seeds, and compare them."""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from at_allennlp.commands.input_flags import INPUT_FLAGS, add_input_flags, positive_integer
from at_allennlp.commands.plugins import add_package_flag, start_allennlp
from at_allennlp.errors import InputError
from at_allennlp.signals import is_interruption

if TYPE_CHECKING:
    from at_allennlp.study.definition import Study

_DATA_OPTIONS = ("folds", "scheme", *INPUT_FLAGS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("study", nargs="?", type=Path, help="a study's Jsonnet file")
    source.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="cross-validate baseline against adversarial on this tagged file",
    )
    add = parser.add_argument
    add(
        "-s",
        "--serialization-dir",
        type=Path,
        required=True,
        metavar="DIR",
        help="the study's folder; name it again to resume",
    )
    add(
        "-o",
        "--overrides",
        default="",
        metavar="JSONNET",
        help="changes to the study, and to every run's config: "
        """'{"seeds": [1, 2], "model.subword_vectors": null}'""",
    )
    add("--datasets", nargs="+", metavar="NAME", help="only these data sets")
    add("--variants", nargs="+", metavar="NAME", help="only these variants and their baselines")
    add("--column", metavar="NAME", help="of models with several: the one to compare them on")
    add_package_flag(parser)
    add("--dry-run", action="store_true", help="list the runs and any missing data, and stop")
    add("--no-archives", action="store_true", help="save disk: keep no run's model.tar.gz")

    add("--folds", type=int, metavar="K", help="with --data: the number of folds (5 if unset)")
    add_input_flags(parser, tagged=True, scheme=True, title="reading the file of --data")
    parser.set_defaults(encoding=None)

    add = parser.add_argument_group("hardware").add_argument
    add(
        "--workers",
        type=positive_integer,
        metavar="N",
        help="runs at a time (if unset, one for each core, or for each of --gpus)",
    )
    add("--gpus", type=int, nargs="+", default=[], metavar="ID", help="train on these GPUs")
    add("--shard", type=_shard, metavar="I/N", help="train only part I of N, counting from 1")

    add = parser.add_argument_group("report").add_mutually_exclusive_group().add_argument
    add("--no-report", action="store_true", help="train only")
    add("--parsing", action="store_true", help="add the slow analysis of downstream parsing")


def execute(args: argparse.Namespace) -> None:
    start_allennlp(args.include_package, all_plugins=True)
    from at_allennlp.study.folder import StudyFolder
    from at_allennlp.study.runner import StudyRunner

    runner = StudyRunner(
        _load(args).narrowed(args.datasets, args.variants),
        StudyFolder(args.serialization_dir),
        workers=args.workers,
        gpus=args.gpus,
        shard=args.shard or (1, 1),
        report=not args.no_report,
        parsing=args.parsing,
        packages=args.include_package,
        archives=not args.no_archives,
    )
    if args.dry_run:
        return runner.list_runs()
    try:
        succeeded = runner.run()
    except BaseException as error:
        if not is_interruption(error):
            raise
        print("\nStopped. The same command resumes the study.", file=sys.stderr)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 143)
    if not succeeded:
        sys.exit(1)


def _load(args: argparse.Namespace) -> "Study":
    from at_allennlp.study.definition import cross_validation_study, read_study

    options = {name: value for name in _DATA_OPTIONS if (value := getattr(args, name)) is not None}
    if args.data is not None:
        return cross_validation_study(args.data, args.overrides, column=args.column, **options)
    if options:
        name = next(iter(options))
        raise InputError(
            f"--{name.replace('_', '-')} goes with --data. In a study file, set `{name}` "
            "on the data set."
        )
    study = read_study(args.study, args.overrides)
    return replace(study, column=args.column or study.column)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, as 2/8, not {text!r}")
    return int(match[1]), int(match[2])
