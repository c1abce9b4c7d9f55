"""The flags that say how to read a file, shared by `tag`, `evaluate` and `inspect`."""

import argparse
from typing import Any

from at_allennlp.formats.conllu import TAG_FIELDS
from at_allennlp.formats.reading import FORMATS
from at_allennlp.formats.source import codec_name
from at_allennlp.formats.text import check_language


def add_input_flags(parser: argparse.ArgumentParser, tagged: bool = False) -> None:
    """`tagged` leaves out what concerns raw text."""
    group = parser.add_argument_group("reading the input")
    group.add_argument(
        "--format",
        choices=[name for name in FORMATS if not (tagged and name in ("lines", "text"))],
        help="by default from the extension: .conllu, .jsonl, .txt (text), .mrg and .pos (ptb), "
        "else columns; `lines` is one tokenised sentence a line",
    )
    group.add_argument(
        "--word-column",
        type=positive_integer,
        metavar="N",
        help="of a column file, counted from 1; by default the first",
    )
    group.add_argument(
        "--tag-column",
        type=_tag_column,
        metavar="N|upos|xpos",
        help="a number for a column file, by default the last; a name for CoNLL-U",
    )
    group.add_argument("--encoding", default="utf-8", help="the input's text encoding")
    if tagged:
        return
    group.add_argument(
        "--language",
        metavar="CODE",
        help="whose spaCy rules split raw text into words; by default the model's language, or xx",
    )


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    codec_name(args.encoding)
    if args.language is not None:
        check_language(args.language)
    names = ("format", "word_column", "tag_column", "encoding", "language")
    return {name: getattr(args, name) for name in names}


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def _tag_column(text: str) -> int | str:
    if text.lower() in TAG_FIELDS:
        return text.lower()
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not upos, xpos or a number from 1 up")
    return int(text)
