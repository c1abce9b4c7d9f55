"""What tagging gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Optional, TypeVar

from at_allennlp.sentence import ARCS, TAGS, Multiword, split_arc


@dataclass(frozen=True)
class TaggedSpan:
    """Words `start` to `end`, and the probability of exactly that span."""

    label: str
    start: int
    end: int  # exclusive
    probability: Optional[float]


@dataclass(frozen=True)
class TextSpan(TaggedSpan):
    """A span of running text: `text` is characters `start_char` to `end_char` of the whole."""

    start_char: int
    end_char: int  # exclusive
    text: str


@dataclass(frozen=True)
class TagSequence:
    """One way to tag a whole sentence."""

    tags: list[str]
    probability: float


@dataclass(frozen=True)
class TaggedColumn:
    """One column of a sentence. Only columns of spans have `spans`; the rest come on request."""

    tags: list[str]
    confidences: Optional[list[float]] = None
    spans: Optional[list[TaggedSpan]] = None
    n_best: Optional[list[TagSequence]] = None

    def to_json(self) -> dict[str, Any]:
        record = {key: value for key, value in vars(self).items() if value is not None}
        for key in record.keys() & {"spans", "n_best"}:
            record[key] = [dict(vars(item)) for item in record[key]]
        return record


@dataclass(frozen=True)
class TaggedSentence:
    """The words and the first column's results. `columns` has every column by its name."""

    tokens: list[str]
    tags: list[str]
    confidences: Optional[list[float]] = None
    spans: Optional[list[TaggedSpan]] = None
    n_best: Optional[list[TagSequence]] = None
    columns: dict[str, TaggedColumn] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, tokens: list[str], columns: dict[str, TaggedColumn]) -> "TaggedSentence":
        first = next(iter(columns.values()))
        return cls(tokens, first.tags, first.confidences, first.spans, first.n_best, columns)

    @property
    def heads(self) -> Optional[list[int]]:
        """Each word's head, from 1, and 0 for the root. None from a model without trees."""
        arcs = self.columns.get(ARCS)
        return [split_arc(arc)[0] for arc in arcs.tags] if arcs else None

    @property
    def deprels(self) -> Optional[list[str]]:
        """Each word's relation to its head."""
        arcs = self.columns.get(ARCS)
        return [split_arc(arc)[1] for arc in arcs.tags] if arcs else None

    def to_json(self) -> dict[str, Any]:
        first = TaggedColumn(self.tags, self.confidences, self.spans, self.n_best)
        record = {"tokens": self.tokens, **first.to_json()}
        if ARCS in self.columns:
            record |= {"heads": self.heads, "deprels": self.deprels}
        if self.columns.keys() - {TAGS}:
            record["columns"] = {name: column.to_json() for name, column in self.columns.items()}
        return record

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


@dataclass(frozen=True, kw_only=True)
class TextSentence(TaggedSentence):
    """A sentence of running text. `offsets` has each word's start and end in the whole."""

    text: str
    offsets: list[tuple[int, int]]
    multiwords: list[Multiword] = field(default_factory=list)

    @classmethod
    def within(
        cls,
        whole: str,
        sentence: TaggedSentence,
        offsets: list[tuple[int, int]],
        multiwords: Sequence[Multiword] = (),
    ) -> "TextSentence":
        def located(span: TaggedSpan) -> TaggedSpan:
            start, end = offsets[span.start][0], offsets[span.end - 1][1]
            return TextSpan(**vars(span), start_char=start, end_char=end, text=whole[start:end])

        columns = {
            name: replace(column, spans=column.spans and list(map(located, column.spans)))
            for name, column in sentence.columns.items()
        }
        own = vars(TaggedSentence.of(sentence.tokens, columns))
        text = whole[offsets[0][0] : offsets[-1][1]]
        return cls(**own, text=text, offsets=offsets, multiwords=list(multiwords))

    def to_json(self) -> dict[str, Any]:
        record = {**super().to_json(), "text": self.text, "offsets": list(map(list, self.offsets))}
        if self.multiwords:
            record["multiwords"] = [token._asdict() for token in self.multiwords]
        return record


AnySentence = TypeVar("AnySentence", bound=TaggedSentence)


class Results(list[AnySentence]):
    """A list of sentences that shows itself in a notebook."""

    def _repr_html_(self) -> str:
        from at_allennlp.decoding.page import for_notebook  # It imports this module.

        return for_notebook(self)


def doubts(result: TaggedSentence) -> list[float]:
    """For each word, the probability that any of its tags is wrong; 0 if the result has none."""
    columns = [each.confidences for each in result.columns.values() if each.confidences]
    if not columns:
        return [0.0] * len(result.tokens)
    return [1 - math.prod(confidences) for confidences in zip(*columns, strict=True)]
