"""Penn Treebank files: tagged (.pos) and parsed (.mrg), selected by WSJ section."""

import re
from collections.abc import Iterator
from pathlib import Path

from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.options import Reading, ReadOptions
from at_allennlp.formats.source import PathLike, Source, open_source
from at_allennlp.sentence import MAX_SENTENCE_WORDS, Sentence, check_limits

SUFFIXES = (".mrg", ".pos")

_WSJ_NAME = re.compile(r"wsj_(\d\d)(\d\d)?", re.IGNORECASE)
_TREE_PART = re.compile(r"[()]|[^ \t\r\n()]+")
_ESCAPE = re.compile(r"\\([/*])")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
_BRACKET_TAGS = {"(": "-LRB-", ")": "-RRB-"}
_CLOSING_TAGS = ("''", "-RRB-")
_TRACE = "-NONE-"


def read_ptb(
    path: PathLike, sections: str | None = None, encoding: str = "utf-8"
) -> Iterator[Sentence]:
    """The sentences of a file or folder. `sections` is like "0-18" or "2-21,24"."""
    for file in find_files(path, sections):
        with open_source(file, encoding) as source:
            yield from _read(source)


def find_files(path: PathLike, sections: str | None = None) -> list[Path]:
    """The files to read, in order. Where a folder has both kinds, .mrg: its sentences are exact."""
    path = Path(path)
    files = [path]
    if path.is_dir():
        found = [file for file in path.rglob("*") if not file.name.startswith(".")]
        kinds = ([file for file in found if file.suffix.lower() == kind] for kind in SUFFIXES)
        files = sorted(next(filter(None, kinds), []), key=lambda file: (file.name.lower(), file))
        if not files:
            raise InputError(
                f"{path}: no .mrg or .pos file is in this folder. Only the Penn Treebank and brat "
                "are read as folders; give the path of a readable file."
            )
    if sections is not None:
        wanted = parse_sections(str(sections))
        present = {file: section_of(file) for file in files}
        files = [file for file in files if present[file] in wanted]
        if not files:
            held = sorted({section for section in present.values() if section is not None})
            raise InputError(
                f"{path}: no file of WSJ sections {sections} is here (sections found: "
                f"{', '.join(map(str, held)) or 'none'}). Files are named like wsj_0001.mrg, the "
                "first two digits being the section. Check the path and `sections`."
            )
    seen: dict[str, Path] = {}
    for file in files:
        if section_of(file) is not None and seen.setdefault(file.name.lower(), file) != file:
            raise InputError(
                f"{seen[file.name.lower()]} and {file} are the same article. Give a folder that "
                "holds one copy of the treebank."
            )
    return files


def section_of(file: Path) -> int | None:
    match = _WSJ_NAME.fullmatch(file.stem)
    return int(match[1]) if match else None


def parse_sections(sections: str, setting: str = "sections") -> set[int]:
    wanted: set[int] = set()
    for part in sections.split(","):
        match = re.fullmatch(r" *(\d\d?) *(?:- *(\d\d?) *)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(
                f"{setting} is {sections!r}, which is not a list of sections. "
                'Write it like "0-18" or "2-5,7".'
            )
        wanted.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return wanted


def looks_like_ptb(source: Source) -> bool:
    """Whether a .pos file has word/TAG pairs; column files go by that extension too."""
    pieces = [piece for line in source.head.values() for piece in line.split() if piece not in "[]"]
    pieces = [piece for piece in pieces if not piece.startswith(("===", "*x*"))]
    return sum("/" in piece for piece in pieces) > len(pieces) / 2 or not pieces


def open_ptb(source: Source, options: ReadOptions) -> Reading:
    is_folder = Path(source.name).is_dir()
    sentences = read_ptb(source.name, encoding=options.encoding) if is_folder else _read(source)
    return Reading(source, "ptb", sentences)


def _read(source: Source) -> Iterator[Sentence]:
    """Both kinds give one spelling: real brackets and slashes, and the tags -LRB- and -RRB-."""
    first = next((line for line in source.head.values() if line[:3] != "*x*"), "")
    parsed = first.lstrip().startswith("(") and not first.lstrip().startswith("(/")
    for sentence in _read_trees(source) if parsed else _read_tagged(source):
        check_limits(sentence.words, source.at(sentence.line))
        yield sentence


def _add(sentence: Sentence, word: str, tag: str, source: Source, number: int) -> None:
    if not sentence.words:
        sentence.line = number
    sentence.words.append(_BRACKETS.get(word) or _ESCAPE.sub(r"\1", word))
    tag = tag.partition("|")[0] or tag  # The annotators could not decide: the first, by custom.
    sentence.tags.append(_BRACKET_TAGS.get(tag, tag))
    if len(sentence.words) > MAX_SENTENCE_WORDS:
        check_limits(sentence.words, source.at(sentence.line))


def _read_trees(source: Source) -> Iterator[Sentence]:
    sentence = Sentence([], [])
    depth = opened_at = 0
    atoms: list[str] = []  # Since the last bracket.
    in_leaf = False
    for number, line in enumerate(source.lines(), 1):
        if line.startswith("*x*"):  # The copyright banner.
            continue
        if depth and line.startswith(("( (", "((")):
            break
        for part in _TREE_PART.findall(line):
            if part == "(" and len(atoms) <= in_leaf:
                opened_at = opened_at if depth else number
                depth += 1
                atoms, in_leaf = [], True
            elif part == ")" and depth and len(atoms) == 2 * in_leaf:
                if atoms and atoms[0] != _TRACE:
                    _add(sentence, atoms[1], atoms[0], source, number)
                depth -= 1
                atoms, in_leaf = [], False
                if not depth and sentence.words:
                    yield sentence
                    sentence = Sentence([], [])
            elif part not in "()" and len(atoms) < 2 * in_leaf:
                atoms.append(part)
            else:
                raise source.error(
                    number,
                    f"{quoted(part)} is out of place in {quoted(line.strip())}. Each word must be "
                    "written (TAG word), inside balanced brackets.",
                )
    if depth:
        raise source.error(opened_at, "the tree that starts here is not closed. Add the missing ).")


def _read_tagged(source: Source) -> Iterator[Sentence]:
    """A .pos file does not mark sentences: it has blank lines between adjacent noun phrases too.

    So a sentence ends at a rule of `=`, or at a line's end after a full stop and closing marks.
    """
    sentence = Sentence([], [])
    stopped = ended = False
    for number, line in enumerate(source.lines(), 1):
        if line.startswith("*x*"):
            continue
        if line.startswith("=====") and not line.strip().strip("="):
            ended = True
            stopped = False
            continue
        for piece in line.replace("\t", " ").rstrip("\r\n").split(" "):
            if piece in ("", "[", "]"):
                continue
            word, _, tag = piece.rpartition("/")
            if not word or not tag or word.endswith("\\"):
                raise source.error(
                    number,
                    f"{quoted(piece)} is not word/TAG. Add the tag; if this is no Penn Treebank "
                    "file, name its format with --format.",
                )
            closing = stopped and _BRACKET_TAGS.get(tag, tag) in (*_CLOSING_TAGS, ".")
            if ended and not closing and sentence.words:
                yield sentence
                sentence = Sentence([], [])
            _add(sentence, word, tag, source, number)
            stopped = tag == "." or closing
            ended = ended and closing
        ended = ended or stopped
    if sentence.words:
        yield sentence
