"""`at-allennlp train` and `at_allennlp.train`: AllenNLP's training, checked and shown calmly."""

from __future__ import annotations

import argparse
import importlib
import logging
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional

from at_allennlp.commands.plugins import (
    PLUGIN,
    add_package_flag,
    is_verbose,
    prepare_for_allennlp,
    start_allennlp,
)
from at_allennlp.decoding.record import ARCHIVE
from at_allennlp.errors import InputError
from at_allennlp.formats.json.corpora import Data, as_file
from at_allennlp.formats.source import PathLike
from at_allennlp.installation import CONFIGS, MISSING_ALLENNLP, has_allennlp, shipped_root
from at_allennlp.signals import is_interruption
from at_allennlp.startup import claim_run_folder

if TYPE_CHECKING:  # Importing it takes a while, which a mistake in the flags should not cost.
    from at_allennlp.tagger import Tagger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("param_path", metavar="CONFIG", help="a Jsonnet file, such as configs/ud_full_at.jsonnet")
    add("-s", "--serialization-dir", metavar="DIR", help="the run's folder; by default under runs/")
    add(
        "-o",
        "--overrides",
        default="",
        metavar="JSONNET",
        help="""changes to the config: '{"train_data_path": "my.tsv"}'""",
    )
    add("-r", "--recover", action="store_true", help="resume the run in DIR")
    add("-f", "--force", action="store_true", help="first delete the run in DIR")
    add("--node-rank", type=int, default=0, metavar="N", help="in training on several machines")
    add("--dry-run", action="store_true", help="say what would be trained on, and stop")
    add("--file-friendly-logging", action="store_true", help="write AllenNLP's bars as lines")
    add_package_flag(parser)


def execute(args: argparse.Namespace) -> None:
    if args.recover and args.serialization_dir is None:
        raise InputError("--recover needs the run's folder. Add -s DIR.")
    start_allennlp(args.include_package, all_plugins=True)
    from at_allennlp.training import run, settings

    config = settings.read_config(args.param_path)
    config = settings.apply_overrides(
        config, settings.read_overrides(args.overrides), "--overrides"
    )
    settings.check_config(config)
    folder = Path(args.serialization_dir or claim_run_folder(Path(args.param_path).stem))
    is_calm = config.get("type") == "tagging" and not is_verbose()
    try:
        summary = run.train_tagger(
            config,
            folder,
            is_calm,
            recover=args.recover,
            force=args.force,
            node_rank=args.node_rank,
            include_package=[*args.include_package, PLUGIN],  # Distributed workers start anew.
            dry_run=args.dry_run,
            file_friendly_logging=args.file_friendly_logging,
        )
    except BaseException as error:
        if is_interruption(error):
            _say_stopped(folder)
        raise
    if is_calm:
        print(summary)


def train(
    data: Data,
    config: PathLike = "columns_at",
    dev: Optional[Data] = None,
    folder: Optional[PathLike] = None,
    overrides: Optional[Mapping[str, Any]] = None,
) -> Tagger:
    """Train as the command does. `data` and `dev` are a path, (words, tags) pairs or records.

    `config` is a shipped config's name, or a path. `folder` is by default a new one under runs/.
    """
    if not has_allennlp():
        raise InputError(MISSING_ALLENNLP)
    if folder and any(Path(folder).glob("*")):
        raise InputError(f"{folder} is not empty. Delete it, or give another folder or none.")
    prepare_for_allennlp()
    from allennlp.common.checks import ConfigurationError
    from allennlp.common.plugins import import_plugins

    importlib.import_module(PLUGIN)
    import_plugins()
    from at_allennlp.tagger import Tagger
    from at_allennlp.training import run, settings

    shipped = shipped_root() / CONFIGS / f"{config}.jsonnet"
    content = settings.read_config(shipped if shipped.is_file() else str(config))
    with ExitStack() as stack:
        for key, name, given in (("train", "data", data), ("validation", "dev", dev)):
            if given is not None:
                content[f"{key}_data_path"] = str(stack.enter_context(as_file(given, name)))
        stack.enter_context(_logging_restored())
        try:
            content = settings.apply_overrides(content, dict(overrides or {}), "overrides")
            settings.check_config(content)
            folder = Path(folder or claim_run_folder(Path(config).stem))
            print(run.train_tagger(content, folder, not is_verbose(), include_package=[PLUGIN]))
        except ConfigurationError as error:
            raise InputError(str(error)) from None
    return Tagger.load(folder)


@contextmanager
def _logging_restored() -> Iterator[None]:
    """AllenNLP takes over a program's logging and its uncaught exceptions, as if it ended next."""
    root = logging.getLogger()
    earlier = root.handlers[:], root.level, sys.excepthook
    try:
        yield
    finally:
        for handler in set(root.handlers).difference(earlier[0]):
            logging.getLogger("tqdm").removeHandler(handler)
            handler.close()
        root.handlers, level, sys.excepthook = earlier
        root.setLevel(level)


def _say_stopped(folder: Path) -> None:
    lines, archive = ["Stopped."], folder / ARCHIVE
    if archive.exists():
        lines.append(f"The best model so far is {archive}.")
    lines.append(f"To go on, repeat the command with: -s {shlex.quote(str(folder))} --recover")
    print("\n".join(lines), file=sys.stderr)
