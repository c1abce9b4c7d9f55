"""`at-allennlp`: our commands, AllenNLP's others, and errors put briefly.

Arguments are parsed before torch or AllenNLP is imported, which takes seconds.
"""

import argparse
import importlib
import importlib.util
import logging
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from at_allennlp.commands.plugins import (
    PLUGIN,
    is_verbose,
    prepare_for_allennlp,
    spell_out_unprintable,
)
from at_allennlp.errors import InputError
from at_allennlp.installation import has_allennlp
from at_allennlp.signals import is_interruption
from at_allennlp.startup import spare_spacy_torch

# Each has a module of its name, with `add_arguments` and `execute`.
OWN_COMMANDS = {
    "train": "Train a model from a config.",
    "tag": "Tag files with a trained model.",
    "review": "Find the sentences or labels that are most worth correcting.",
    "evaluate": "Score a model on a tagged file.",
    "export": "Write a model as one small file that tags without torch.",
    "predict": "Tag JSON lines, as `allennlp predict` does.",
    "study": "Train variants of a tagger over data sets and seeds, and compare them.",
    "analyze": "Compare finished runs and write a report.",
    "inspect": "Show how files are read: format, scheme and counts. Or describe a model.",
    "convert": "Write a file's words and tags in another format.",
    "init": "Copy the configs and the sample corpus into a folder.",
}
READING_COMMANDS = ("tag", "review", "evaluate", "inspect", "convert")
ALLENNLP_COMMANDS = "cached-path checklist diff print-results push-to-hf test-install".split()
# These run too, but cannot use our configs, so the help leaves them out.
UNLISTED_COMMANDS = ["build-vocab", "count-instances", "find-lr"]
# Jsonnet and AllenNLP's overrides raise built-in exceptions, known only by how they begin.
CONFIG_ERRORS = ("STATIC ERROR", "RUNTIME ERROR", "overrides ")


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command == "--version":
        print(_version())
        return
    try:
        if command in ALLENNLP_COMMANDS + UNLISTED_COMMANDS or _may_be_a_plugins(command):
            _run_allennlps()
        else:
            _run_ours(command)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone. Python would complain as it flushes stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if is_interruption(error):
            sys.exit(128 + signal.SIGTERM)
        _report(error)


def _version() -> str:
    from importlib.metadata import version  # Slow to import, and only this needs it.

    theirs = f"allennlp {version('allennlp')}" if has_allennlp() else "for exports only"
    return f"at-allennlp {version('at_allennlp')} ({theirs})"


def add_command(subparsers: argparse._SubParsersAction, name: str) -> argparse.ArgumentParser:
    module = importlib.import_module(f"{__package__}.{name}")
    parser = subparsers.add_parser(name, help=OWN_COMMANDS[name], description=OWN_COMMANDS[name])
    module.add_arguments(parser)
    parser.set_defaults(func=module.execute)
    return parser


def _run_ours(command: str) -> None:
    parser = argparse.ArgumentParser(
        prog="at-allennlp",
        description="Train and use sequence taggers with adversarial training.",
        epilog=f"AllenNLP's other commands: {', '.join(ALLENNLP_COMMANDS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in OWN_COMMANDS.items():
        if name == command:
            add_command(subparsers, name)
        else:
            subparsers.add_parser(name, help=summary)
    args = parser.parse_args()
    if "func" not in args:
        parser.print_help()
        return
    if is_verbose() and has_allennlp():
        prepare_for_allennlp()
        importlib.import_module("allennlp.__main__")  # It sets up AllenNLP's usual logging.
    else:
        logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.WARNING)
        logging.raiseExceptions = False  # On a full disk, each line of a log would be a traceback.
    signal.signal(signal.SIGTERM, _terminate)  # AllenNLP puts in its own, if it is started.
    spell_out_unprintable()
    if command in READING_COMMANDS and not (getattr(args, "include_package", ()) or _has_plugins()):
        spare_spacy_torch()
    args.func(args)


def _terminate(number: int, _: object) -> NoReturn:
    """As an exception, so that half-written files are removed."""
    sys.exit(128 + number)


def _may_be_a_plugins(command: str) -> bool:
    """Whether a command that is not ours could come from another of AllenNLP's plugins."""
    if not command or command.startswith("-") or command in OWN_COMMANDS:
        return False
    return _has_plugins() or importlib.util.find_spec("allennlp_server") is not None


def _has_plugins() -> bool:
    lists = (Path(".allennlp_plugins"), Path.home() / ".allennlp" / "plugins")
    listed = [name for path in lists if path.is_file() for name in path.read_bytes().split()]
    return any(name.partition(b".")[0] != b"at_allennlp" for name in listed)


def _run_allennlps() -> None:
    prepare_for_allennlp()
    importlib.import_module("allennlp.__main__")
    importlib.import_module(PLUGIN)
    from allennlp import commands
    from allennlp.common.util import install_sigterm_handler

    install_sigterm_handler()
    commands.main("at-allennlp")


def _report(error: Exception) -> NoReturn:
    """Exit with one message if the user can mend the cause. A bug keeps its traceback."""
    kinds: list[type] = [InputError, OSError, ModuleNotFoundError]
    if checks := sys.modules.get("allennlp.common.checks"):
        kinds.append(checks.ConfigurationError)
    expected = isinstance(error, tuple(kinds)) or str(error).startswith(CONFIG_ERRORS)
    if not expected or os.environ.get("ALLENNLP_DEBUG"):
        raise error
    if isinstance(error, OSError) and error.filename and error.strerror:
        message = f"{error.filename}: {error.strerror}"
    else:
        message = str(error).strip()
    print(f"at-allennlp: error: {message}", file=sys.stderr)
    sys.exit(1)
