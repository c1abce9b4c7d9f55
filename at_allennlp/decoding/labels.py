"""The labels that a model learns: a file's own tags, or BIOUL where the file marks spans."""

from collections.abc import Sequence
from typing import Optional

import numpy

from at_allennlp.formats.labels.features import in_ud_order
from at_allennlp.formats.labels.schemes import convert, extract_spans, spans_to_tags
from at_allennlp.formats.tagged_text import Column
from at_allennlp.words.spelling import normalize

Tags = Sequence[Optional[str]]

_PREFIXES = {(True, True): "U", (True, False): "B", (False, True): "L", (False, False): "I"}


def as_written(column: Column, gold: Tags) -> Tags:
    """A sentence's gold values as the column's head would write them, so that the two compare."""
    if column.head == "features":
        return [bundle and in_ud_order(bundle) for bundle in gold]
    if column.head == "lemmas":
        return [lemma and normalize(lemma) for lemma in gold]
    return convert(gold, column.scheme)


def labels_needed(tags: Tags, scheme: Optional[str]) -> list[str]:
    """What a sentence adds to the label set. Each kind of span brings all four of its labels."""
    if scheme is None:
        return [tag for tag in tags if tag is not None]
    return ["O", *(f"{p}-{span.label}" for span in extract_spans(tags) for p in "BILU")]


class LabelSet:
    """A column's labels, numbered, and its span scheme."""

    def __init__(self, names: list[str], scheme: Optional[str] = None) -> None:
        self.names, self.scheme = names, scheme
        self.ids = {name: index for index, name in enumerate(names)}

    def spellings(self) -> list[str]:
        """The tags that the labels come out as."""
        if self.scheme is None:
            return self.names
        prefixes = {"BIOES": "BIES", "BIOUL": "BILU"}.get(self.scheme, "BI")
        kinds = dict.fromkeys(name[1:] for name in self.names if name != "O")
        return ["O", *(prefix + kind for kind in kinds for prefix in prefixes)]

    def to_tags(self, ids: Sequence[int]) -> list[str]:
        """One sentence's label ids as tags in the training file's scheme."""
        labels = [self.names[index] for index in ids]
        if self.scheme is None:
            return labels
        return spans_to_tags(extract_spans(labels), len(labels), self.scheme)

    def to_ids(self, tags: Tags) -> numpy.ndarray:
        """-1 stands for a tag that is unknown, or was not seen in training."""
        labels = convert(tags, self.scheme and "BIOUL")
        return numpy.array([self.ids.get(label or "", -1) for label in labels], dtype=numpy.int64)

    def allowed(self, tags: Tags) -> numpy.ndarray:
        """(words, labels): which labels agree with the gold tags."""
        ids = self.to_ids(tags)
        allowed = (ids[:, None] == numpy.arange(len(self.names))) | (ids[:, None] < 0)
        if self.scheme is not None and None in tags:
            for position, tag in enumerate(tags):
                if tag is not None and tag != "O" and ids[position] >= 0:
                    options = self._span_options(tags, position, tag, self.names[ids[position]])
                    allowed[position] = numpy.isin(self.names, options)
        return allowed

    def _span_options(self, tags: Tags, position: int, tag: str, label: str) -> list[str]:
        """Beside an unknown tag, a span may go on where the known tags alone would end it."""
        starts, ends = [label[0] in "BU"], [label[0] in "LU"]
        if position > 0 and tags[position - 1] is None and tag[0] not in "BSU":
            starts = [True, False] if self.scheme == "IOB1" else [False]
        if position + 1 < len(tags) and tags[position + 1] is None and tag[0] in "BI":
            ends = [True, False] if self.scheme in ("IOB1", "IOB2") else [False]
        return [_PREFIXES[start, end] + label[1:] for start in starts for end in ends]
