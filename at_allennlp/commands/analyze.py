"""`at-allennlp analyze RUN_DIR... -o DIR` compares finished runs and writes a report."""

import argparse
from pathlib import Path

from at_allennlp.commands.plugins import add_package_flag, start_allennlp


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Compare finished runs: scores with significance tests, and the paper's "
        "analyses. Writes report.html, results.json, tables and plots."
    )
    add = parser.add_argument
    add("runs", metavar="RUN_DIR", nargs="+", type=Path, help="a run, or a folder of runs")
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the report's folder")
    add("--baseline", metavar="NAME", help="compare every other variant with this one")
    add("--parsing", action="store_true", help="also measure downstream parsing (slow)")
    add("--parser-epochs", metavar="N", type=int, default=12, help="how long the parser trains")
    add("--workers", metavar="N", type=int, default=1, help="runs to examine at a time")
    add("--column", metavar="NAME", help="of models with several: the one to report on")
    add_package_flag(parser)


def execute(args: argparse.Namespace) -> None:
    start_allennlp(args.include_package)
    from at_allennlp.report import analyze

    analyze(
        args.runs,
        args.output,
        parsing=args.parsing,
        baseline=args.baseline,
        workers=args.workers,
        parser_epochs=args.parser_epochs,
        column=args.column,
        packages=args.include_package,
    )
