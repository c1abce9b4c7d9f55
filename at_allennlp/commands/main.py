"""`at-allennlp`: AllenNLP's command line, with this plugin loaded and errors put briefly.

AllenNLP is imported late, because it may be missing and because logging has to be set up first.
"""

import importlib
import importlib.metadata
import importlib.util
import logging
import os
import signal
import sys
from typing import NoReturn

from at_allennlp import startup
from at_allennlp.formats.errors import InputError

PLUGIN = "at_allennlp.plugin"
OWN_COMMANDS = ("analyze", "init", "inspect", "study", "tag")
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
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command == "--version":
        ours, theirs = map(importlib.metadata.version, ("at_allennlp", "allennlp"))
        print(f"at-allennlp {ours} (allennlp {theirs})")
        return
    startup.prevent_nltk_download()
    startup.hide_import_warnings()
    startup.add_default_run_folder(sys.argv)
    _set_up_logging(command)
    try:
        _run(command)
    except BrokenPipeError:
        # The reader has gone. Python would complain as it flushes stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _set_up_logging(command: str) -> None:
    verbose = os.environ.get("ALLENNLP_DEBUG") or os.environ.get("ALLENNLP_LOG_LEVEL")
    if not verbose and (command in OWN_COMMANDS or command.startswith("-")):
        logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.WARNING)
    else:
        importlib.import_module("allennlp.__main__")  # It sets up AllenNLP's usual logging.


def _run(command: str) -> None:
    from allennlp.commands import parse_args
    from allennlp.common import plugins, util

    importlib.import_module(PLUGIN)
    if command in ("init", "inspect", "tag") or command.startswith("-"):
        # allennlp-models takes seconds to import. --include-package still brings it in.
        plugins.DEFAULT_PLUGINS = ()  # type: ignore[assignment]
    util.install_sigterm_handler()

    parser, args = parse_args("at-allennlp")
    if "func" not in args:
        parser.print_help()
        return
    try:
        for package in getattr(args, "include_package", []):
            util.import_module_and_submodules(package)
        if command == "train":
            args.include_package.append(PLUGIN)  # Distributed workers start afresh.
        args.func(args)
        sys.stdout.flush()
    except util.SigTermReceived:
        sys.exit(128 + signal.SIGTERM)
    except BrokenPipeError:
        raise
    except Exception as error:
        _report(error)


def _report(error: Exception) -> NoReturn:
    """Exit with one message if the user can mend the cause. A bug keeps its traceback."""
    from allennlp.common.checks import ConfigurationError

    expected = isinstance(
        error, (InputError, ConfigurationError, OSError, ModuleNotFoundError)
    ) or str(error).startswith(CONFIG_ERRORS)
    if not expected or os.environ.get("ALLENNLP_DEBUG"):
        raise error
    if isinstance(error, OSError) and error.filename and error.strerror:
        message = f"{error.filename}: {error.strerror}"
    else:
        message = str(error).strip()
    print(f"at-allennlp: error: {message}", file=sys.stderr)
    sys.exit(1)
