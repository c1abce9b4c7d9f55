"""`at-allennlp review MODEL FILE` finds what is most worth a person's correcting."""

import argparse
import heapq
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from at_allennlp.commands import tag
from at_allennlp.commands.input_flags import (
    add_input_flags,
    add_splitting_flags,
    positive_integer,
    read_options,
)
from at_allennlp.commands.plugins import add_package_flag
from at_allennlp.errors import InputError, quoted
from at_allennlp.formats import writing
from at_allennlp.formats.destination import open_destination
from at_allennlp.formats.labels.file_labels import NO_PREFIX, PLAIN, FileLabels
from at_allennlp.formats.labels.schemes import convert
from at_allennlp.formats.options import Reading, TagUse
from at_allennlp.formats.reading import format_of, open_reading
from at_allennlp.formats.source import STANDARD_STREAM, Source, open_source
from at_allennlp.runtime.batches import batches
from at_allennlp.runtime.review import Dispute, Tagged, disputes, most_doubtful
from at_allennlp.runtime.tagger import choose_splitter, conllu_field, with_neighbours
from at_allennlp.runtime.writer import Writer
from at_allennlp.sentence import Sentence
from at_allennlp.tagger import Tagger

logger = logging.getLogger(__name__)

_SENTENCES_THAT_DECIDE = 200  # whether a file has labels
_WORDS_OF_CONTEXT = 4


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "review",
        help="Find the sentences or labels that are most worth correcting.",
        description="Write the sentences that the model is least sure of, tagged, worst first. "
        "For a file that has labels, list those that are most likely to be wrong.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=tag.MODEL_HELP)
    add("input", metavar="FILE", help="a file, or - for standard input")
    add("--top", type=positive_integer, default=20, metavar="N", help="how many; by default 20")
    add("-o", "--output", default=STANDARD_STREAM, help="a file; by default standard output")
    add("--output-format", choices=writing.MODEL_OUTPUT_FORMATS, help="as for tag")
    add("--ignore-labels", action="store_true", help="treat the file as having none")
    add("--cuda-device", type=int, default=-1, help="a GPU's number")
    add_package_flag(parser)
    add_input_flags(parser)
    add_splitting_flags(parser)
    parser.set_defaults(func=lambda args: review(tag.load_for(args, args.input), args))
    return parser


def review(tagger: Tagger, args: argparse.Namespace) -> None:
    tag.check_spans(tagger, args.output_format)
    with open_source(args.input, args.encoding) as source:
        reading = _open(tagger, source, args)
        first = list(islice(reading.sentences, _SENTENCES_THAT_DECIDE))
        sentences = chain(first, reading.sentences)
        if not args.ignore_labels and any(any(sentence.tags) for sentence in first):
            disputed = _most_disputed(tagger, list(sentences), source, args.top)
            picked = _sentences_of(disputed)
        else:
            disputed = None
            picked = most_doubtful(_tagged(tagger, sentences, source), args.top)
    if disputed is None or args.output_format or tag.names_page(args.output):
        _write(tagger, source, reading, picked, disputed or [], args)
        return
    with open_destination(args.output) as output:
        output.writelines(_described(each, source).encode() for each in disputed)


def _open(tagger: Tagger, source: Source, args: argparse.Namespace) -> Reading:
    options = replace(
        read_options(args, TagUse.IGNORED if args.ignore_labels else TagUse.KEPT),
        language=args.language or tagger.language or "xx",
        usual_word_column=tagger.reader_settings.get("word_column"),
        usual_sentence_column=tagger.reader_settings.get("sentence_column"),
        splitter=choose_splitter(tagger.network, args.rules, args.language),
    )
    if options.tag_column is None and format_of(source, args.format, options) == "conllu":
        options = replace(options, tag_column=conllu_field(tagger))
    return open_reading(source, args.format, options)


def _tagged(tagger: Tagger, sentences: Iterable[Sentence], source: Source) -> Iterator[Tagged]:
    for batch in batches(with_neighbours(tagger.network, sentences), source):
        yield from zip(batch, tagger.tag([each.words for each in batch]), strict=True)


def _most_disputed(
    tagger: Tagger, sentences: list[Sentence], source: Source, count: int
) -> list[Dispute]:
    column = tagger.network.record.columns[0]
    labels = FileLabels(source.name)
    for sentence in sentences:
        labels.add(sentence.tags, sentence.line_of)
    labels.settle(PLAIN if not column.scheme else None if column.spelling.prefixes else NO_PREFIX)
    found: list[Dispute] = []
    foreign: list[str] = []
    for sentence, result in _tagged(tagger, sentences, source):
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


def _sentences_of(disputed: list[Dispute]) -> list[Tagged]:
    distinct = {id(each.sentence): (each.sentence, each.result) for each in disputed}
    return list(distinct.values())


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
    source: Source,
    reading: Reading,
    picked: list[Tagged],
    disputed: list[Dispute],
    args: argparse.Namespace,
) -> None:
    format = tag.choose_output_format(args.output_format, reading.format, args.output, n_best=0)
    # Only a sentence of plain CoNLL-U carries with it all that its lines need.
    in_place = format == reading.format == "conllu" and not reading.headings
    field = conllu_field(tagger)
    writer = Writer(source, reading, format, field, in_place=in_place, columns=tagger.columns)
    with open_destination(args.output) as output:
        for sentence, result in picked:
            own = {each.position: each.label for each in disputed if each.sentence is sentence}
            writer.write_apart(output, sentence, result, own)
        writer.finish(output)
