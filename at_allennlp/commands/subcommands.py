"""Our commands as subcommands of `allennlp`, which has its own train, evaluate and predict."""

import argparse
from types import ModuleType

from allennlp.commands import Subcommand

from at_allennlp.commands import analyze, convert, export, init, inspect, review, study, tag


def _register(name: str, module: ModuleType) -> type[Subcommand]:
    @Subcommand.register(name)
    class OurCommand(Subcommand):
        requires_plugins = False  # Each command has its own --include-package.

        def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
            return module.add_parser(parser)

    return OurCommand


Analyze = _register("analyze", analyze)
Convert = _register("convert", convert)
Export = _register("export", export)
Init = _register("init", init)
Inspect = _register("inspect", inspect)
Review = _register("review", review)
StudyCommand = _register("study", study)
Tag = _register("tag", tag)
