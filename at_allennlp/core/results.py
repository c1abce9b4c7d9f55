"""What tagging gives back."""

from dataclasses import asdict, dataclass, field
from typing import Any, Optional

from at_allennlp.formats.sentence import TAGS


@dataclass(frozen=True)
class TaggedSpan:
    """Words `start` to `end`, and the probability of exactly that span."""

    label: str
    start: int
    end: int  # exclusive
    probability: Optional[float]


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
            record[key] = [asdict(item) for item in record[key]]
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

    def to_json(self) -> dict[str, Any]:
        first = TaggedColumn(self.tags, self.confidences, self.spans, self.n_best)
        record = {"tokens": self.tokens, **first.to_json()}
        if self.columns.keys() - {TAGS}:
            record["columns"] = {name: column.to_json() for name, column in self.columns.items()}
        return record
