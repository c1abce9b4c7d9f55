"""What has to happen before AllenNLP starts, and so cannot be done by a plugin.

`allennlp train` demands `-s`, and parses its arguments before it loads any plugin.
allennlp-models, which is loaded first, tries to download NLTK data as it is imported.

So setup.py installs a one-line file, at_allennlp_startup.pth, through which Python calls
`on_python_start`. It does nothing unless the program is `allennlp`. Delete that file from
site-packages to turn the hook off; `at-allennlp` does not need it.
"""

import argparse
import atexit
import contextlib
import itertools
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NoReturn

_NLTK_PLACEHOLDER = "at_allennlp_nltk_"
_spacy_needs_torch = True


def on_python_start() -> None:
    if _program_name() == "allennlp":
        prevent_nltk_download()
        hide_import_warnings()
        add_default_run_folder(sys.argv)
    # The package registers itself only if imported after AllenNLP, so let that happen afresh.
    del sys.modules["at_allennlp"], sys.modules[__name__]


def _program_name() -> str:
    if sys.argv[0] == "-m":
        return sys.orig_argv[-len(sys.argv)]
    return os.path.basename(sys.argv[0])


def prevent_nltk_download() -> None:
    """allennlp-models downloads unless NLTK finds a punkt folder. An empty one hides no data.

    NLTK reads only private folders, which those of a shared or group-writable install are not.
    """
    folders = [folder for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder]
    if any(_NLTK_PLACEHOLDER in folder and os.path.isdir(folder) for folder in folders):
        return
    placeholder = inner = Path(tempfile.mkdtemp(prefix=_NLTK_PLACEHOLDER))
    atexit.register(shutil.rmtree, placeholder, ignore_errors=True)
    for name in ("tokenizers", "punkt", "PY3"):
        inner /= name
        inner.mkdir(mode=0o700)
    os.environ["NLTK_DATA"] = os.pathsep.join([*folders, str(placeholder)])


def hide_import_warnings() -> None:
    """Notices about AllenNLP and its dependencies that a user can do nothing about."""
    warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"(google|allennlp)\.")
    # The trainer enters CUDA autocast, switched off, on the CPU too.
    warnings.filterwarnings("ignore", message="User provided device_type of 'cuda'")


def spare_spacy_torch() -> None:
    """For a process that runs no code of the user's, and so none of spaCy's torch models."""
    global _spacy_needs_torch
    _spacy_needs_torch = False


def import_spacy() -> Any:
    """spaCy imports torch if it finds it, which takes seconds and most of a gigabyte."""
    from importlib.metadata import entry_points

    if not _spacy_needs_torch and sys.modules.keys().isdisjoint({"spacy", "torch"}):
        if entry_points(group="spacy_factories").names <= {"at_allennlp"}:  # Others may need it.
            sys.modules["torch"] = None  # type: ignore[assignment]
            try:
                import spacy
            finally:
                del sys.modules["torch"]
    import spacy

    return spacy


def add_default_run_folder(argv: list[str]) -> None:
    """Give a `train` command line that has no `-s` a new folder under runs/."""
    if argv[1:2] != ["train"]:
        return
    try:
        options, _ = _TrainParser().parse_known_args(argv[2:])
    except ValueError:
        return  # AllenNLP's parser will explain.
    if options.serialization_dir is None and not options.recover and not options.help:
        folder = claim_run_folder(Path(options.config).stem)
        argv[2:2] = ["--serialization-dir", str(folder)]


def claim_run_folder(name: str) -> Path:
    """A new run folder, which is announced, and removed at exit if nothing was put in it."""
    folder = new_run_folder(name)
    atexit.register(_remove_if_empty, folder)
    print(f"Output goes to {folder}", file=sys.stderr)
    return folder


def new_run_folder(name: str) -> Path:
    """Claim runs/NAME, or else runs/NAME-2 and so on. Two processes never get the same one."""
    for number in itertools.count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
        except OSError:
            if os.path.lexists(folder):
                continue
            # Not writable: training reports that as soon as it tries.
        break
    return folder


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


class _TrainParser(argparse.ArgumentParser):
    """Enough of `allennlp train`'s arguments to tell the config from an option's value."""

    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("config")
        self.add_argument("-s", "--serialization-dir")
        self.add_argument("-o", "--overrides")
        self.add_argument("--include-package")
        self.add_argument("--node-rank")
        self.add_argument("-r", "--recover", action="store_true")
        self.add_argument("-f", "--force", action="store_true")
        self.add_argument("-h", "--help", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)
