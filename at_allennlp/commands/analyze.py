"""`at-allennlp analyze RUN_DIR... -o DIR` compares finished runs and writes a report."""

import argparse
from pathlib import Path

from at_allennlp.commands.plugins import add_package_flag, start_allennlp


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "analyze",
        help="Compare finished runs and write a report.",
        description="Compare finished runs: scores with significance tests, and the paper's "
        "analyses. Writes report.html, results.json, tables and plots.",
    )
    parser.add_argument(
        "runs", metavar="RUN_DIR", nargs="+", type=Path, help="a run, or a folder of runs"
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="the report's folder"
    )
    parser.add_argument(
        "--baseline", metavar="NAME", help="compare every other variant with this one"
    )
    parser.add_argument(
        "--parsing", action="store_true", help="also measure downstream parsing (slow)"
    )
    parser.add_argument(
        "--parser-epochs",
        metavar="N",
        type=int,
        help="how long --parsing trains its parser",
    )
    parser.add_argument(
        "--workers", metavar="N", type=int, default=1, help="runs to examine at a time"
    )
    parser.add_argument(
        "--column", metavar="NAME", help="of models with several: the one to report on"
    )
    add_package_flag(parser)
    parser.set_defaults(func=_analyze)
    return parser


def _analyze(args: argparse.Namespace) -> None:
    start_allennlp(args.include_package)
    from at_allennlp.report import PARSER_EPOCHS, analyze

    analyze(
        args.runs,
        args.output,
        parsing=args.parsing,
        baseline=args.baseline,
        workers=args.workers,
        parser_epochs=PARSER_EPOCHS if args.parser_epochs is None else args.parser_epochs,
        column=args.column,
        packages=args.include_package,
    )
