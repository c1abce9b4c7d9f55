"""The labels that a model learns: a file's own tags, or BIOUL where the file marks spans."""

from collections.abc import Sequence
from typing import Optional

import numpy
from allennlp.data import Vocabulary

from at_allennlp.formats.schemes import extract_spans, spans_to_tags

LABELS = "labels"
# Holds one entry, the training file's span scheme, which so travels in the archive.
SCHEME = "scheme_labels"
# Likewise, the training file's extension.
EXTENSION = "extension_labels"

Tags = Sequence[Optional[str]]

_PREFIXES = {(True, True): "U", (True, False): "B", (False, True): "L", (False, False): "I"}


def convert(tags: Tags, scheme: Optional[str]) -> list[Optional[str]]:
    """The same spans in `scheme`; unknown tags stay unknown."""
    if scheme is None:
        return list(tags)
    converted = spans_to_tags(extract_spans(tags), len(tags), scheme)
    return [None if old is None else new for old, new in zip(tags, converted, strict=True)]


def labels_needed(tags: Tags, scheme: Optional[str]) -> list[str]:
    """What a sentence adds to the label set. Each kind of span brings all four of its labels."""
    if scheme is None:
        return [tag for tag in tags if tag is not None]
    return ["O", *(f"{p}-{span.label}" for span in extract_spans(tags) for p in "BILU")]


class LabelSet:
    """A vocabulary's labels and span scheme."""

    def __init__(self, vocab: Vocabulary) -> None:
        self.ids = vocab.get_token_to_index_vocabulary(LABELS)
        self.names = [vocab.get_token_from_index(i, LABELS) for i in range(len(self.ids))]
        self.scheme: Optional[str] = next(iter(vocab.get_token_to_index_vocabulary(SCHEME)), None)

    def to_tags(self, ids: Sequence[int]) -> list[str]:
        """One sentence's label ids as tags in the training file's scheme."""
        labels = [self.names[index] for index in ids]
        if self.scheme is None:
            return labels
        return spans_to_tags(extract_spans(labels), len(labels), self.scheme)

    def to_ids(self, tags: Tags) -> numpy.ndarray:
        """-1 stands for a tag that is unknown, or was not seen in training."""
        labels = convert(tags, self.scheme and "BIOUL")
        return numpy.array([self.ids.get(label, -1) for label in labels], dtype=numpy.int64)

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
