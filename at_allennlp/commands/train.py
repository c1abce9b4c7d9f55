"""`at-allennlp train CONFIG`: AllenNLP's training, checked first and shown calmly."""

import argparse
import shlex
import sys
from pathlib import Path

from at_allennlp.commands.plugins import PLUGIN, add_package_flag, is_verbose, start_allennlp
from at_allennlp.decoding.record import ARCHIVE
from at_allennlp.errors import InputError
from at_allennlp.signals import is_interruption
from at_allennlp.startup import claim_run_folder


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    summary = "Train a model from a config."
    parser = subparsers.add_parser("train", help=summary, description=summary)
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
    parser.set_defaults(func=_train)
    return parser


def _train(args: argparse.Namespace) -> None:
    if args.recover and args.serialization_dir is None:
        raise InputError("--recover needs the run's folder. Add -s DIR.")
    start_allennlp(args.include_package, all_plugins=True)
    from at_allennlp.training import overrides, run, settings

    config = overrides.read_config(args.param_path)
    config = overrides.apply_overrides(
        config, overrides.read_overrides(args.overrides), "--overrides"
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


def _say_stopped(folder: Path) -> None:
    lines, archive = ["Stopped."], folder / ARCHIVE
    if archive.exists():
        lines.append(f"The best model so far is {archive}.")
    lines.append(f"To go on, repeat the command with: -s {shlex.quote(str(folder))} --recover")
    print("\n".join(lines), file=sys.stderr)
