"""Starting AllenNLP for a command that needs it, and the flags that such commands share."""

import argparse
import importlib
import io
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from at_allennlp import startup
from at_allennlp.installation import MISSING_ALLENNLP, has_allennlp

PLUGIN = "at_allennlp.plugin"


def add_package_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--include-package",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="import a package of yours that has parts of the model",
    )


def add_model_flags(
    parser: argparse.ArgumentParser, kinds: str = "a model.tar.gz or its run folder"
) -> None:
    """Those that AllenNLP's `evaluate` and `predict` both have."""
    add = parser.add_argument
    add("archive_file", metavar="MODEL", help=kinds)
    add("--cuda-device", type=int, default=-1, metavar="N", help="a GPU's number")
    add("--weights-file", metavar="FILE", help="weights to use in place of the model's")
    add("-o", "--overrides", default="", metavar="JSONNET", help="changes to the model's config")
    add("--file-friendly-logging", action="store_true", help="write AllenNLP's bars as lines")
    add_package_flag(parser)


def json_object(text: str) -> dict[str, Any]:
    try:
        content = json.loads(text.strip() or "{}")
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise argparse.ArgumentTypeError(f"{text!r} is not a JSON object")
    return content


def load_from_flags(args: argparse.Namespace) -> Any:
    """The `Archive` that `add_model_flags` describes."""
    start_allennlp(args.include_package, all_plugins=True)
    from at_allennlp.models.loading import load_model
    from at_allennlp.tagger import local_path
    from at_allennlp.training.settings import with_checked_overrides

    return load_model(
        local_path(args.archive_file),
        args.cuda_device,
        packages=args.include_package,
        change_config=lambda config: with_checked_overrides(config, args.overrides),
        weights_file=args.weights_file,
    )


def spell_out_unprintable() -> None:
    """Users' words may have characters that the terminal's encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def is_verbose() -> bool:
    """Whether the user has asked for AllenNLP's log on the terminal."""
    level = os.environ.get("ALLENNLP_LOG_LEVEL", "").upper()
    return bool(os.environ.get("ALLENNLP_DEBUG")) or level in ("DEBUG", "INFO")


def prepare_for_allennlp() -> None:
    if not has_allennlp():
        sys.exit(MISSING_ALLENNLP)
    startup.prevent_nltk_download()
    startup.hide_import_warnings()


def start_allennlp(packages: Sequence[str] = (), all_plugins: bool = False) -> None:
    """Register our parts and the user's. `all_plugins` adds allennlp-models and listed plugins."""
    prepare_for_allennlp()
    from allennlp.common import plugins, util

    importlib.import_module(PLUGIN)
    util.install_sigterm_handler()
    if all_plugins:
        plugins.import_plugins()
    for package in packages:
        util.import_module_and_submodules(package)
