"""`at-allennlp`: our commands, AllenNLP's others, and errors put briefly.

Arguments are parsed before torch or AllenNLP is imported, which takes seconds.
"""

import argparse
import importlib
import importlib.metadata
import importlib.util
import logging
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from at_allennlp import startup
from at_allennlp.commands.plugins import PLUGIN, is_verbose
from at_allennlp.errors import InputError
from at_allennlp.signals import interruptible, is_interruption

OWN_COMMANDS = ("train", "tag", "evaluate", "predict", "study", "analyze", "inspect", "init")
ALLENNLP_COMMANDS = (
    "build-vocab cached-path checklist count-instances diff find-lr print-results push-to-hf "
    "test-install"
).split()
_WITHOUT_ALLENNLP = ("init", "inspect")
# Jsonnet and AllenNLP's overrides raise built-in exceptions, known only by how they begin.
CONFIG_ERRORS = ("STATIC ERROR", "RUNTIME ERROR", "overrides ")
MISSING_ALLENNLP = """\
AllenNLP is not fully installed. Its pins are too old for pip to resolve on Python 3.11 and later,
so installing takes two steps, where SOURCE is this project's checkout, wheel or git URL:

    pip install SOURCE && pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1
"""


def main() -> None:
    if not all(map(importlib.util.find_spec, ("allennlp", "allennlp_models"))):
        sys.exit(MISSING_ALLENNLP)
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command == "--version":
        ours, theirs = map(importlib.metadata.version, ("at_allennlp", "allennlp"))
        print(f"at-allennlp {ours} (allennlp {theirs})")
        return
    try:
        with interruptible():
            if command in ALLENNLP_COMMANDS or _may_be_a_plugins(command):
                _run_allennlps()
            else:
                _run_ours()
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


def _run_ours() -> None:
    parser = argparse.ArgumentParser(
        prog="at-allennlp",
        description="Train and use sequence taggers with adversarial training.",
        epilog=f"AllenNLP's other commands: {', '.join(ALLENNLP_COMMANDS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for name in OWN_COMMANDS:
        importlib.import_module(f"{__package__}.{name}").add_parser(subparsers)
    args = parser.parse_args()
    if args.command is None:
        parser.print_help()
        return
    if args.command not in _WITHOUT_ALLENNLP:
        startup.prevent_nltk_download()
        startup.hide_import_warnings()
    if is_verbose():
        importlib.import_module("allennlp.__main__")  # It sets up AllenNLP's usual logging.
    else:
        logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.WARNING)
        logging.raiseExceptions = False  # On a full disk, each line of a log would be a traceback.
    args.func(args)


def _may_be_a_plugins(command: str) -> bool:
    """Whether a command that is not ours could come from another of AllenNLP's plugins."""
    if not command or command.startswith("-") or command in OWN_COMMANDS:
        return False
    lists = (Path(".allennlp_plugins"), Path.home() / ".allennlp" / "plugins")
    listed = [name for path in lists if path.is_file() for name in path.read_bytes().split()]
    if any(name.partition(b".")[0] != b"at_allennlp" for name in listed):
        return True
    return importlib.util.find_spec("allennlp_server") is not None


def _run_allennlps() -> None:
    startup.prevent_nltk_download()
    startup.hide_import_warnings()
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
