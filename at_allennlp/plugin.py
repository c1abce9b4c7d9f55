"""Importing this module registers every part of the plugin, and guards AllenNLP's own commands."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from allennlp.commands import Subcommand, build_vocab, evaluate, find_learning_rate, predict, train
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.training import util

from at_allennlp.adversarial import callback  # noqa: F401
from at_allennlp.commands.main import add_command
from at_allennlp.commands.plugins import spell_out_unprintable
from at_allennlp.data.corpora import local, ud  # noqa: F401
from at_allennlp.models.archives import write_archive
from at_allennlp.models.loading import load_checked_archive
from at_allennlp.training import optimization, run  # noqa: F401
from at_allennlp.training.inputs import check_clearable


class OurCommand(Subcommand):
    """One of our commands under `allennlp`, which has its own train, evaluate and predict."""

    requires_plugins = False  # Each command has its own --include-package.

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        spell_out_unprintable()
        return add_command(parser, self.name)


for _name in ("analyze", "convert", "export", "init", "inspect", "review", "study", "tag"):
    Subcommand.register(_name)(type(_name.title(), (OurCommand,), {}))

_create_any_folder = util.create_serialization_dir


def _create_run_folder(params: Params, folder: str, recover: bool, force: bool) -> None:
    if force and not recover:
        check_clearable(Path(folder), params)
    _create_any_folder(params, folder, recover, force)


def _refusing_our_configs(function: Callable[..., Any], remedy: str) -> Callable[..., Any]:
    def guarded(params: Params, *arguments: Any, **options: Any) -> Any:
        # The launcher of distributed training alone names a folder, and its result is not used.
        if params.get("type", None) == "tagging" and "serialization_dir" not in options:
            raise ConfigurationError(
                'This command cannot use a config of type "tagging", whose data is found and '
                f"divided by the training run. {remedy}"
            )
        return function(params, *arguments, **options)

    return guarded


# AllenNLP has chosen a command's function before it loads a plugin, and offers no hook within it.
util.create_serialization_dir = _create_run_folder
train.archive_model = write_archive
predict.load_archive = evaluate.load_archive = load_checked_archive
build_vocab.make_vocab_from_params = _refusing_our_configs(
    util.make_vocab_from_params, "`train --dry-run` writes the vocabulary into its run folder."
)
util.data_loaders_from_params = _refusing_our_configs(  # for count-instances
    util.data_loaders_from_params, "`train --dry-run` counts the sentences and words."
)
find_learning_rate.find_learning_rate_model = _refusing_our_configs(
    find_learning_rate.find_learning_rate_model, "A study can sweep trainer.optimizer.lr."
)
