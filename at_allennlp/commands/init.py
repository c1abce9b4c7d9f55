"""`at-allennlp init DIR` copies the configs and the sample corpus out of the installation."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

from at_allennlp.errors import InputError
from at_allennlp.installation import CONFIGS, SAMPLE, shipped_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Copy the configs and the sample corpus into a folder, ready to train "
        "from there. Files that are already there are kept."
    )
    parser.add_argument("directory", metavar="DIR", type=Path, help="created if need be")


def execute(args: argparse.Namespace) -> None:
    directory = args.directory
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Name a folder, new or existing.")
    root = shipped_root()
    for source in sorted([*(root / CONFIGS).rglob("*"), *(root / SAMPLE).rglob("*")]):
        if source.is_file():
            _copy_unless_present(source, directory / source.relative_to(root))
    _list_as_plugin(directory / ".allennlp_plugins")
    configs = _link_configs(directory)
    print(f"{directory} is ready. To train on the sample:")
    print(f"  cd {shlex.quote(str(directory))} && at-allennlp train {configs}/sample_at.jsonnet")


def _copy_unless_present(source: Path, target: Path) -> None:
    if not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    elif not target.is_file() or target.read_bytes() != source.read_bytes():
        print(f"Kept your {target}, which differs from the shipped file.")


def _list_as_plugin(path: Path) -> None:
    """With this, plain `allennlp` needs no --include-package in the folder."""
    listed = path.read_bytes() if path.exists() else b""
    if b"at_allennlp.plugin" not in listed.split():
        separator = b"\n" if listed and not listed.endswith(b"\n") else b""
        with path.open("ab") as file:
            file.write(separator + b"at_allennlp.plugin\n")


def _link_configs(directory: Path) -> Path:
    """Make `configs` a short name for the configs' folder, and return the name that works."""
    link = directory / "configs"
    try:
        link.symlink_to(CONFIGS, target_is_directory=True)
    except OSError:  # The name is taken, or the file system has no links.
        if link.resolve() != (directory / CONFIGS).resolve():
            return CONFIGS
    return Path(link.name)
