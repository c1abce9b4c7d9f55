"""The flags that say how to read a file, shared by the commands that read one."""

import argparse
from typing import Any

from at_allennlp.formats.conllu.lines import TAG_FIELDS
from at_allennlp.formats.labels.file_labels import SCHEME_SETTINGS
from at_allennlp.formats.options import COLUMN_SETTINGS, ReadOptions, TagUse
from at_allennlp.formats.reading import FORMATS
from at_allennlp.formats.source import codec_name
from at_allennlp.splitting.rules.words import check_language

INPUT_FLAGS = ("format", *COLUMN_SETTINGS, "label_names", "encoding", "language")
RULES_HELP = "split by the language's rules, not by the model's splitter"


def add_input_flags(
    parser: argparse.ArgumentParser,
    tagged: bool = False,
    scheme: bool = False,
    title: str = "reading the input",
) -> None:
    """`tagged` leaves out raw text, and `scheme` is for a command that uses the file's tags."""
    add = parser.add_argument_group(title).add_argument
    add(
        "--format",
        choices=[name for name in FORMATS if not (tagged and name == "text")],
        help="by default from the extension and the first lines, else columns; `lines` is a "
        "tokenised sentence a line, with or without /TAG",
    )
    column: dict[str, Any] = {"type": column_name, "metavar": "N|NAME"}
    add("--word-column", **column, help="a number from 1, a heading or a JSON key")
    add("--tag-column", **column, help="likewise; for CoNLL-U, upos or xpos")
    add("--sentence-column", **column, help="of a table, the column with each sentence's id")
    add(
        "--label-names",
        type=_label_names,
        metavar="O,B-PER,...",
        help="what the labels 0, 1, 2 and so on stand for",
    )
    if scheme:
        add(
            "--scheme",
            choices=SCHEME_SETTINGS,
            help="how the tags mark spans; IO for labels with no prefix; by default recognised",
        )
    add("--encoding", default="utf-8", help="the input's text encoding")
    add(
        "--language",
        metavar="CODE",
        help="whose spaCy rules split raw text into words; by default the model's language, or xx",
    )


def add_splitting_flags(parser: argparse.ArgumentParser, has_model: bool = True) -> None:
    add = parser.add_argument_group("splitting raw text").add_argument
    add("--split-at-lines", action="store_true", help="every line ends a sentence")
    if has_model:
        add("--rules", action="store_true", help=RULES_HELP)


def read_options(args: argparse.Namespace, tag_use: TagUse) -> ReadOptions:
    """Refuses an encoding or a language that there is not."""
    codec_name(args.encoding)
    if args.language is not None:
        check_language(args.language)
    given = {name: getattr(args, name) for name in INPUT_FLAGS if getattr(args, name) is not None}
    split_at_lines = getattr(args, "split_at_lines", False)
    return ReadOptions(**given, tag_use=tag_use, split_at_lines=split_at_lines)


def add_probability_flag(parser: argparse.ArgumentParser, more_help: str = "") -> None:
    summary = "take the spans that are at least so likely: high for precision, low for recall"
    parser.add_argument("--min-probability", type=float, metavar="P", help=summary + more_help)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def column_name(text: str) -> int | str:
    if text.lower() in TAG_FIELDS:
        return text.lower()
    return positive_integer(text) if not text or text.lstrip("-").isdecimal() else text


def _label_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split("," if "," in text else None)]
    if not names or "" in names:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of names with commas between")
    return names
