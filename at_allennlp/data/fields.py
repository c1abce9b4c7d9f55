"""Fields that batch without padding, and the batch that they give."""

import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Optional, TypeVar

import torch
from allennlp.data import Batch, Field, Instance, Token, TokenIndexer, Vocabulary
from allennlp.data.fields import MetadataField, TextField
from allennlp.models import Model
from allennlp.nn.util import move_to_device

from at_allennlp.data.vocabulary import CHARACTERS, LABELS, WORDS, label_set
from at_allennlp.decoding.labels import Tags, labels_needed
from at_allennlp.decoding.record import SCHEME
from at_allennlp.runtime.context import Respell
from at_allennlp.sentence import TAGS
from at_allennlp.words.packing import Packing
from at_allennlp.words.spelling import normalize, normalize_all

Target = TypeVar("Target")


@dataclass(eq=False)
class SentenceBatch:
    """Sentences, none empty, laid end to end. It stays on the host whatever the model's device.

    `words` are all their words as the model reads them, and `columns` has each gold column by its
    name. Nothing changes a batch: `dataclasses.replace` makes a variant.
    """

    sentences: Sequence[Sequence[str]]
    fields: Sequence["SentenceField"] = ()  # one for each sentence, if there are gold columns
    original: Optional["SentenceBatch"] = None  # if this is an edited copy
    hidden: Sequence[int] = ()  # places in `words` that are to get no word vector
    is_taught: bool = False  # `columns` are a teacher's tags.
    respell: Optional[Respell] = None  # turns a sentence into what the model is to read
    min_probability: Optional[float] = None  # of the spans that are to be predicted

    def __post_init__(self) -> None:
        self.packing = Packing([len(sentence) for sentence in self.sentences])
        self.words = normalize_all([word for sentence in self.sentences for word in sentence])
        if self.respell is not None:
            respelled = map(self.respell, self.packing.split(self.words))
            self.words = [word for sentence in respelled for word in sentence]
        names = self.fields[0].columns if self.fields else ()
        self.columns = {name: [field.columns[name] for field in self.fields] for name in names}

    def targets(
        self, column: str, kind: str, encode: Callable[[Sequence[str], Tags], Target]
    ) -> list[Target]:
        """`encode(words, gold)` for each sentence, worked out once for all epochs."""
        for field in self.fields:
            if (column, kind) not in field.targets:
                field.targets[column, kind] = encode(field.words, field.columns[column])
        return [field.targets[column, kind] for field in self.fields]

    def to_json(self) -> list[list[str]]:
        """For AllenNLP's evaluator, which writes each batch beside the model's outputs."""
        return [list(sentence) for sentence in self.sentences]

    @cached_property
    def seed(self) -> int:
        """For random choices that every pass over this batch must make alike."""
        return random.getrandbits(62)


class SentenceField(MetadataField):
    """A sentence's words and, if known, its gold `columns`, or just `tags` if it has one.

    `scheme` is that of `tags` in the file that they came from.
    """

    __slots__ = ["words", "tags", "scheme", "columns", "targets"]

    def __init__(
        self,
        words: Sequence[str],
        tags: Optional[Tags] = None,
        scheme: Optional[str] = None,
        columns: Optional[Mapping[str, Tags]] = None,
    ) -> None:
        super().__init__(words)
        self.words, self.tags, self.scheme = words, tags, scheme
        self.columns = columns or ({} if tags is None else {TAGS: tags})
        self.targets: dict[Hashable, Any] = {}

    def count_vocab_items(self, counter: dict[str, dict[str, int]]) -> None:
        words, characters = counter[WORDS], counter[CHARACTERS]
        for word in map(normalize, self.words):
            words[word] += 1
            for character in word:
                characters[character] += 1
        if TAGS in self.columns:  # Heads add the labels of named columns themselves.
            for label in labels_needed(self.columns[TAGS], self.scheme):
                counter[LABELS][label] += 1
            if self.scheme is not None:  # AllenNLP's default training loop keeps no other record.
                counter[SCHEME][self.scheme] += 1

    def index(self, vocab: Vocabulary) -> None:
        self.targets = {}

    def as_tensor(self, padding_lengths: dict[str, int]) -> "SentenceField":
        return self

    def batch_tensors(self, tensor_list: list[Any]) -> SentenceBatch:
        has_gold = all(field.columns for field in tensor_list)
        return SentenceBatch(
            [field.words for field in tensor_list], tensor_list if has_gold else ()
        )

    def __str__(self) -> str:
        return f"SentenceField of {list(self.words)}"


class LabelIdsField(MetadataField):
    """Padded label ids, the `tags` that AllenNLP's own taggers take."""

    __slots__ = ["ids", "scheme"]

    def __init__(self, metadata: Tags, scheme: Optional[str] = None) -> None:
        super().__init__(metadata)
        self.scheme = scheme

    def index(self, vocab: Vocabulary) -> None:
        self.ids = torch.from_numpy(label_set(vocab, self.scheme).to_ids(self.metadata))

    def as_tensor(self, padding_lengths: dict[str, int]) -> torch.Tensor:
        return self.ids

    def batch_tensors(self, tensor_list: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence(tensor_list, batch_first=True)


def as_instance(
    words: Sequence[str], columns: Mapping[str, Tags], scheme: Optional[str], has_tokens: bool
) -> Instance:
    """`scheme` is the first column's. `has_tokens` adds the fields that AllenNLP's parts take."""
    tags = next(iter(columns.values()), None)
    fields: dict[str, Field] = {"sentences": SentenceField(words, tags, scheme, columns)}
    if has_tokens:
        fields["tokens"] = TextField([Token(normalize(word)) for word in words])
        if TAGS in columns:
            fields["tags"] = LabelIdsField(columns[TAGS], scheme)
    return Instance(fields)


def as_inputs(
    model: Model,
    sentences: Iterable[tuple[Sequence[str], Mapping[str, Tags]]],
    scheme: Optional[str],
    token_indexers: Optional[dict[str, TokenIndexer]],
) -> dict[str, Any]:
    """The arguments of the model's forward pass, for sentences' words and gold columns."""
    batch = Batch([as_instance(*each, scheme, bool(token_indexers)) for each in sentences])
    for instance in batch if token_indexers else ():
        instance["tokens"].token_indexers = token_indexers
    batch.index_instances(model.vocab)
    return move_to_device(batch.as_tensor_dict(), model._get_prediction_device())
