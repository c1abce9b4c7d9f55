"""`at-allennlp inspect FILE...` shows how files are understood, and describes models."""

from __future__ import annotations

import argparse
import tarfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from sys import intern
from typing import TYPE_CHECKING, Any

from at_allennlp.commands.input_flags import add_input_flags, read_options
from at_allennlp.commands.plugins import add_package_flag
from at_allennlp.commands.tag import load_tagger
from at_allennlp.decoding.record import ARCHIVE, EXPORT, MANIFEST
from at_allennlp.errors import quoted
from at_allennlp.formats.labels import schemes
from at_allennlp.formats.labels.file_labels import NO_PREFIX, FileLabels
from at_allennlp.formats.options import Reading, ReadOptions, TagUse
from at_allennlp.formats.passages import likeness, sentences_in
from at_allennlp.formats.reading import open_reading
from at_allennlp.formats.tables.rows import SEPARATOR_NAMES
from at_allennlp.formats.terminal import printable
from at_allennlp.sentence import Sentence

if TYPE_CHECKING:  # Importing it takes a while, which a mistake in the flags should not cost.
    from at_allennlp.tagger import Tagger

_LABELS_SHOWN = 60
_WORDS_SHOWN = 10
_PRETRAINED = {"context": "contextual states of", "subword_vectors": "subword vectors from"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Show each file's format, tag scheme and counts. Later files are compared "
        "with the first, as dev and test files are with a training file."
    )
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="a model, a file, a folder of brat or the Penn Treebank, or - for standard input",
    )
    add_input_flags(parser, scheme=True)
    add_package_flag(parser)
    parser.set_defaults(cuda_device=-1)


@dataclass
class _Summary:
    name: str
    format: str = ""
    sentences: int = 0
    longest: int = 0
    first: Sentence | None = None
    words: Counter[str] = field(default_factory=Counter)
    texts: Counter[int] = field(default_factory=Counter)  # hashes of the sentences
    tags: Counter[str] = field(default_factory=Counter)
    spans: Counter[str] = field(default_factory=Counter)
    scheme: str | None = None
    ill_formed: int = 0

    def count(self, sentences: Iterable[Sentence], scheme: str | None) -> _Summary:
        labels, tag_lists = FileLabels(self.name), []
        for sentence in sentences:
            if sentence.source_lines and not sentence.words:
                continue
            self.sentences += 1
            self.longest = max(self.longest, len(sentence.words))
            self.words.update(unicodedata.normalize("NFC", word) for word in sentence.words)
            self.texts.update(hash(likeness(each)) for each in sentences_in(sentence) if each.words)
            if self.first is None and sentence.words:
                self.first = sentence
            if any(sentence.tags):
                tag_lists.append([tag and intern(tag) for tag in sentence.tags])
                labels.add(tag_lists[-1], sentence.line_of)
        self.tags = labels.counts.copy()
        labels.settle(scheme)
        if labels.scheme:
            self.scheme = labels.scheme if labels.spelling.prefixes else NO_PREFIX
            for tags in tag_lists:
                self.spans.update(span.label for span in schemes.extract_spans(tags))
                self.ill_formed += schemes.count_ill_formed(tags, labels.scheme)
        return self


def execute(args: argparse.Namespace) -> None:
    options = read_options(args, TagUse.SHOWN)
    first = None
    for place, path in enumerate(args.files):
        if is_model(path):
            name, rows = path, list(model_rows(load_tagger(path, args)))
        else:
            summary = _summarize(path, options, args.scheme)
            name = summary.name
            rows = _rows(summary) + (_comparison(summary, first) if first else [])
            first = first or summary
        title = name if name.isprintable() else repr(path)
        lines = [f"  {key + ':':<15}{printable(value)}" for key, value in rows]
        print("\n" * bool(place) + "\n".join([title, *lines]))


def _summarize(path: str, options: ReadOptions, scheme: str | None) -> _Summary:
    with open_reading(path, options) as reading:
        summary = _Summary(reading.source.name).count(reading.sentences, scheme)
    summary.format = _describe(reading)
    return summary


def _describe(reading: Reading) -> str:
    layout = reading.layout
    if layout is None and reading.headings:
        return f"{reading.format} (columns {', '.join(map(_printable, reading.headings))})"
    if layout is None:
        detail = f" (tags in column {reading.tag_field})" if reading.format == "conllu" else ""
        return reading.format + detail
    if layout.width == 1:
        return "columns (a word a line, no tags)"

    def column(index: int) -> str:
        return (
            f"{index + 1} {quoted(layout.headings[index])}" if layout.headings else str(index + 1)
        )

    parts = [
        f"words in {column(layout.word_index)}",
        "no --tag-column" if layout.tag_index is None else f"tags in {column(layout.tag_index)}",
        *(f"sentence ids in {column(index)}" for index in layout.sentence_indices),
    ]
    separators = SEPARATOR_NAMES[layout.separator]
    apart = " columns" if reading.format == "xlsx" else f", separated by {separators}"
    return f"{reading.format} ({layout.width}{apart}; {', '.join(parts)})"


def _rows(summary: _Summary) -> list[tuple[str, str]]:
    words = summary.words.total()
    rows = [
        ("format", summary.format),
        ("scheme", summary.scheme or ("none (plain tags)" if summary.tags else "none (no tags)")),
        ("sentences", f"{summary.sentences} (the longest has {summary.longest} words)"),
        ("words", f"{words} ({len(summary.words)} distinct)"),
        ("labels", f"{len(summary.tags)}{_listing(summary.tags, _LABELS_SHOWN)}"),
    ]
    if 0 < summary.tags.total() < words:
        rows.append(("unknown tags", str(words - summary.tags.total())))
    if summary.scheme:
        rows.append(("spans", f"{summary.spans.total()}{_listing(summary.spans, _LABELS_SHOWN)}"))
        rows.append(("ill-formed", str(summary.ill_formed)))
    if summary.first:
        pairs = list(zip(summary.first.words, summary.first.tags))[:_WORDS_SHOWN]
        shown = [_printable(word) + (f"/{_printable(tag)}" if tag else "") for word, tag in pairs]
        rows.append(("first words", " ".join(shown)))
    return rows


def _comparison(summary: _Summary, first: _Summary) -> list[tuple[str, str]]:
    words = _unseen(summary.words, first.words)
    share = words.total() / max(summary.words.total(), 1)
    # A span model learns every prefix of a kind of span, whichever of them the first file has.
    spans = summary.scheme and first.scheme
    labels = _unseen(summary.spans, first.spans) if spans else _unseen(summary.tags, first.tags)
    shared = sum(count for text, count in summary.texts.items() if text in first.texts)
    return [
        ("overlap", f"{shared} of its sentences are also in {_printable(first.name)}"),
        (
            "unseen words",
            f"{words.total()}, {share:.1%}, {len(words)} distinct{_listing(words, _WORDS_SHOWN)}",
        ),
        ("unseen labels", f"{len(labels)}{_listing(labels, _LABELS_SHOWN)}"),
    ]


def _unseen(counts: Counter[str], known: Counter[str]) -> Counter[str]:
    return Counter({key: count for key, count in counts.items() if key not in known})


def _listing(counts: Counter[str], most: int) -> str:
    items = [f"{_printable(key)} {count}" for key, count in counts.most_common(most)]
    return f" ({', '.join(items + ['...'] * (len(counts) > most))})" if items else ""


def _printable(text: str) -> str:
    """Text as it is, or in quotes if a terminal would hide or obey some of it."""
    return text if text and text.isprintable() and " " not in text else quoted(text)


def is_model(name: str) -> bool:
    """By content, since a corpus or a spreadsheet may be a zip or tar file too."""
    path = Path(name)
    if not path.is_file():
        return "://" in name or any((path / own).is_file() for own in (ARCHIVE, EXPORT, "best.th"))
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, MANIFEST).exists()
    with suppress(EOFError, tarfile.TarError, zlib.error), tarfile.open(path, "r:gz") as archive:
        return any(member.name == "config.json" for member in islice(archive, 1))
    return False


def model_rows(tagger: Tagger) -> Iterator[tuple[str, str]]:
    from at_allennlp.evaluation.tagger_scores import main_score_of

    network, record = tagger.network, tagger.network.record
    training = tagger.stored.training if tagger.stored else {}
    config, data, metrics = (training.get(key) or {} for key in ("config", "data", "metrics"))
    yield "model", "an export" if network.is_exported else "an archive"
    for column in record.columns:
        labels = tagger.labels_of(column.name)
        shown = ", ".join(labels[:_LABELS_SHOWN] + ["..."] * (len(labels) > _LABELS_SHOWN))
        scheme = f", {column.scheme} spans" if column.scheme else ""
        yield "column", column.name + scheme + (f", {len(labels)} labels ({shown})" * bool(labels))
    for title, prefix in (("dev", "best_validation_"), ("test", "test_")):
        scores = [(n, metrics.get(prefix + key)) for n, key in map(main_score_of, record.columns)]
        if known := [f"{name} {100 * own:.2f}" for name, own in scores if own is not None]:
            yield f"{title} scores", ", ".join(known)
    if not metrics:
        yield "scores", "not in this file; its run folder has them"
    parts = config.get("model", {}) | record.inherited
    pretrained = [f"{kind} {_name(parts[k])}" for k, kind in _PRETRAINED.items() if parts.get(k)]
    yield "encoder", ", ".join(pretrained) or "no contextual states or subword vectors"
    splitter = "its own splitter" if network.splitter else f"the rules for {network.language}"
    yield "splits text", f"by {splitter}"
    if source := data.get("name") or config.get("train_data_path"):
        yield "trained on", str(source)
    for key in filter(config.get, ("start_from", "teacher", "unlabeled_data_path")):
        yield key.removesuffix("_data_path").replace("_", " "), str(config[key])
    if "epoch" in metrics:
        time = str(metrics["training_duration"]).partition(".")[0]
        last, best = metrics["epoch"] + 1, metrics["best_epoch"] + 1
        yield "epochs", f"{last} in {time}; the best was {best}"
    callbacks = config.get("trainer", {}).get("callbacks") or []
    adversaries = [_described(each) for each in callbacks if _name(each) == "adversarial"]
    yield "adversary", "; ".join(adversaries) or "none"


def _described(adversary: dict[str, Any]) -> str:
    given = filter(adversary.get, ("perturbation", "alpha"))
    parts = [f"{key} {_name(adversary[key])}" for key in given]
    if edits := adversary.get("edits"):
        parts.append(f"edits {' '.join(map(_name, edits))}")
    return ", ".join(parts) or "with the default settings"


def _name(part: Any) -> str:
    """A config gives a part as an object, or by its name alone."""
    return str(part.get("model_name") or part.get("type") if isinstance(part, dict) else part)
