"""`at-allennlp study`: train a grid of variants, data sets and seeds, and compare them."""

import argparse
import re
import sys
from pathlib import Path

from allennlp.commands.subcommand import Subcommand
from allennlp.common.util import SigTermReceived

from at_allennlp.commands.input_flags import positive_integer
from at_allennlp.formats.errors import InputError
from at_allennlp.study.cross_validation import DEFAULT_FOLDS, cross_validation_study
from at_allennlp.study.definition import Study, read_study
from at_allennlp.study.folder import StudyFolder
from at_allennlp.study.runner import list_runs, run_study

_DATA_OPTIONS = ("folds", "word_column", "tag_column", "encoding")


@Subcommand.register("study")
class StudyCommand(Subcommand):
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        summary = "Train variants of a tagger over data sets and seeds, and compare them."
        subparser = parser.add_parser(self.name, description=summary, help=summary)
        source = subparser.add_mutually_exclusive_group(required=True)
        source.add_argument("study", nargs="?", type=Path, help="a study's Jsonnet file")
        source.add_argument(
            "--data",
            type=Path,
            metavar="FILE",
            help="cross-validate baseline against adversarial on this CoNLL-U or column file",
        )
        add = subparser.add_argument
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
        add("--dry-run", action="store_true", help="list the runs and any missing data, and stop")

        add = subparser.add_argument_group("with --data").add_argument
        add("--folds", type=int, metavar="K", help=f"number of folds ({DEFAULT_FOLDS} if unset)")
        add("--word-column", type=positive_integer, metavar="N", help="the words' column, from 1")
        add(
            "--tag-column",
            type=_tag_column,
            metavar="N",
            help="the tags' column, from 1; for CoNLL-U, upos or xpos",
        )
        add("--encoding", help="the file's encoding, if not UTF-8")

        add = subparser.add_argument_group("hardware").add_argument
        add(
            "--workers",
            type=positive_integer,
            metavar="N",
            help="runs at a time (if unset, one for each core, or for each of --gpus)",
        )
        add("--gpus", type=int, nargs="+", default=[], metavar="ID", help="train on these GPUs")
        add("--shard", type=_shard, metavar="I/N", help="train only part I of N, counting from 1")

        add = subparser.add_argument_group("report").add_mutually_exclusive_group().add_argument
        add("--no-report", action="store_true", help="train only")
        add("--parsing", action="store_true", help="add the slow analysis of downstream parsing")

        subparser.set_defaults(func=_study)
        return subparser


def _study(args: argparse.Namespace) -> None:
    study = _load(args).narrowed(args.datasets, args.variants)
    folder = StudyFolder(args.serialization_dir)
    shard = args.shard or (1, 1)
    if args.dry_run:
        list_runs(study, folder, shard)
        return
    try:
        succeeded = run_study(
            study,
            folder,
            workers=args.workers,
            gpus=args.gpus,
            shard=shard,
            report=not args.no_report,
            parsing=args.parsing,
            packages=args.include_package,
        )
    except (KeyboardInterrupt, SigTermReceived) as signal:
        print("\nStopped. The same command resumes the study.", file=sys.stderr)
        sys.exit(130 if isinstance(signal, KeyboardInterrupt) else 143)
    if not succeeded:
        sys.exit(1)


def _load(args: argparse.Namespace) -> Study:
    options = {name: value for name in _DATA_OPTIONS if (value := getattr(args, name)) is not None}
    if args.data is not None:
        return cross_validation_study(args.data, args.overrides, **options)
    if options:
        name = next(iter(options))
        raise InputError(
            f"--{name.replace('_', '-')} goes with --data. In a study file, set `{name}` "
            "on the data set."
        )
    return read_study(args.study, args.overrides)


def _tag_column(text: str) -> int | str:
    return text.lower() if text.lower() in ("upos", "xpos") else positive_integer(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, as 2/8, not {text!r}")
    return int(match[1]), int(match[2])
