"""`at-allennlp analyze RUN_DIR... -o DIR` compares finished runs and writes a report."""

import argparse
from pathlib import Path

from allennlp.commands import Subcommand

from at_allennlp.study.report import PARSER_EPOCHS, analyze


@Subcommand.register("analyze")
class Analyze(Subcommand):
    requires_plugins = False

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = parser.add_parser(
            self.name,
            help="Compare finished runs and write a report.",
            description="Compare finished runs: scores with significance tests, and the paper's "
            "analyses. Writes report.html, results.json, tables and plots.",
        )
        subparser.add_argument(
            "runs", metavar="RUN_DIR", nargs="+", type=Path, help="a run, or a folder of runs"
        )
        subparser.add_argument(
            "-o", "--output", metavar="DIR", type=Path, required=True, help="the report's folder"
        )
        subparser.add_argument(
            "--baseline", metavar="NAME", help="compare every other variant with this one"
        )
        subparser.add_argument(
            "--parsing", action="store_true", help="also measure downstream parsing (slow)"
        )
        subparser.add_argument(
            "--parser-epochs",
            metavar="N",
            type=int,
            default=PARSER_EPOCHS,
            help="how long --parsing trains its parser",
        )
        subparser.add_argument(
            "--workers", metavar="N", type=int, default=1, help="runs to examine at a time"
        )
        subparser.set_defaults(func=_analyze)
        return subparser


def _analyze(args: argparse.Namespace) -> None:
    analyze(
        args.runs,
        args.output,
        parsing=args.parsing,
        baseline=args.baseline,
        workers=args.workers,
        parser_epochs=args.parser_epochs,
    )
