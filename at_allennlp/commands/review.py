"""`at-allennlp review MODEL FILE` finds what is most worth a person's correcting."""

import argparse
import heapq
import logging
from collections.abc import Iterable
from dataclasses import replace

from more_itertools import flatten, spy

from at_allennlp.commands import tag
from at_allennlp.commands.file_tagging import check_spans, for_model, tagged_batches
from at_allennlp.commands.input_flags import (
    add_input_flags,
    add_splitting_flags,
    positive_integer,
    read_options,
)
from at_allennlp.commands.plugins import add_package_flag
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats.destination import open_destination
from at_allennlp.formats.labels.file_labels import NO_PREFIX, PLAIN, settled_labels
from at_allennlp.formats.labels.schemes import convert
from at_allennlp.formats.options import Reading, TagUse
from at_allennlp.formats.reading import FORMATS, format_of, start_reading
from at_allennlp.formats.source import STANDARD_STREAM, Source, open_source
from at_allennlp.runtime.review import Dispute, Tagged, disputes, most_doubtful
from at_allennlp.runtime.tagger import conllu_field
from at_allennlp.runtime.writer import OUTPUTS, Writer, named_output
from at_allennlp.sentence import Sentence
from at_allennlp.tagger import Tagger

logger = logging.getLogger(__name__)

_SENTENCES_THAT_DECIDE = 200  # whether a file has labels
_WORDS_OF_CONTEXT = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Write the sentences that the model is least sure of, tagged, worst first. "
        "For a file that has labels, list those that are most likely to be wrong."
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=tag.MODEL_HELP)
    add("input", metavar="FILE", help="a file, or - for standard input")
    add("--top", type=positive_integer, default=20, metavar="N", help="how many; by default 20")
    add("-o", "--output", default=STANDARD_STREAM, help="a file; by default standard output")
    add("--output-format", choices=OUTPUTS, help="as for tag")
    add("--ignore-labels", action="store_true", help="treat the file as having none")
    add("--cuda-device", type=int, default=-1, help="a GPU's number")
    add_package_flag(parser)
    add_input_flags(parser)
    add_splitting_flags(parser)


def execute(args: argparse.Namespace) -> None:
    read_options(args, TagUse.UNWANTED)  # A slip is reported before the model takes its time.
    review(tag.load_for(args, args.input), args)


def review(tagger: Tagger, args: argparse.Namespace) -> None:
    check_spans(tagger, args.output_format)
    with open_source(args.input, args.encoding) as source:
        reading = _start_reading(tagger, source, args)
        first, reading.sentences = spy(reading.sentences, _SENTENCES_THAT_DECIDE)
        if args.ignore_labels or not any(any(sentence.tags) for sentence in first):
            picked = most_doubtful(flatten(tagged_batches(tagger, reading)), args.top)
            _write(tagger, reading, picked, [], args)
            return
        disputed = _most_disputed(tagger, reading, args.top)
    if named_output(args.output_format, args.output, ""):
        distinct = {id(each.sentence): (each.sentence, each.result) for each in disputed}
        _write(tagger, reading, distinct.values(), disputed, args)
        return
    with open_destination(args.output) as output:
        output.writelines(_described(each, source).encode() for each in disputed)


def _start_reading(tagger: Tagger, source: Source, args: argparse.Namespace) -> Reading:
    options = read_options(args, TagUse.UNWANTED if args.ignore_labels else TagUse.KEPT)
    options = for_model(options, tagger, args.language, args.rules)
    if options.tag_column is None and format_of(source, options) == "conllu":
        options = replace(options, tag_column=conllu_field(tagger.network))
    return start_reading(source, options)


def _most_disputed(tagger: Tagger, reading: Reading, count: int) -> list[Dispute]:
    source, sentences = reading.source, list(reading.sentences)
    column = tagger.network.record.columns[0]
    scheme = PLAIN if not column.scheme else None if column.spelling.prefixes else NO_PREFIX
    labels = settled_labels(source.name, sentences, scheme)
    batches = tagged_batches(tagger, replace(reading, sentences=iter(sentences)))
    found: list[Dispute] = []
    foreign: list[str] = []
    for sentence, result in flatten(batches):
        given = sentence.tags
        if labels.scheme:
            given = [
                label and column.spelling.write(label) for label in convert(given, column.scheme)
            ]
        foreign += [label for label in given if label and label not in tagger.labels]
        found += disputes(sentence, result, given)
    if 2 * len(foreign) > labels.counts.total():
        raise InputError(
            f"{source.name}: most of its labels, such as {quoted(foreign[0])}, are not the "
            "model's. Choose other ones with --tag-column, or add --ignore-labels."
        )
    if not found:
        logger.warning("%s: the model agrees with every label.", source.name)
    return heapq.nlargest(count, found, key=lambda each: each.probability)


def _described(dispute: Dispute, source: Source) -> str:
    words, position = dispute.sentence.words, dispute.position
    context = words[max(position - _WORDS_OF_CONTEXT, 0) : position + _WORDS_OF_CONTEXT + 1]
    return (
        f"{source.at(dispute.sentence.line_of(position))}: {words[position]!r} is labelled "
        f"{dispute.label!r}; the model says {dispute.result.tags[position]!r} "
        f"({dispute.probability:.1%}), in {' '.join(context)!r}\n"
    )


def _write(
    tagger: Tagger,
    reading: Reading,
    picked: Iterable[Tagged],
    disputed: list[Dispute],
    args: argparse.Namespace,
) -> None:
    format = named_output(args.output_format, args.output, FORMATS[reading.format].output)
    # Only a sentence of plain CoNLL-U carries with it all that its lines need.
    in_place = format == reading.format == "conllu" and not reading.headings
    writer = Writer(reading, format, conllu_field(tagger.network), in_place, shows_disputed=True)
    writer.write(args.output, [[(_apart(each, disputed), result) for each, result in picked]])


def _apart(sentence: Sentence, disputed: list[Dispute]) -> Sentence:
    """To be written out of its file's order, with only its disputed tags."""
    lines = list(sentence.source_lines)
    if lines and lines[-1].strip():  # A file's last sentence may lack its blank line.
        lines[-1] = lines[-1].rstrip("\r\n") + "\n\n"
    own = {each.position: each.label for each in disputed if each.sentence is sentence}
    tags = [own.get(position) for position in range(len(sentence.words))]
    return replace(sentence, tags=tags, source_lines=lines)
