"""The labels that a vocabulary holds for each column."""

from typing import Optional

from allennlp.data import Vocabulary

from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.sentence import TAGS

LABELS = "labels"


def label_namespace(column: str) -> str:
    # AllenNLP adds no padding to a namespace whose name ends in "labels".
    return LABELS if column == TAGS else f"{column}_{LABELS}"


def label_names(vocab: Vocabulary, column: str = TAGS) -> list[str]:
    names = vocab.get_index_to_token_vocabulary(label_namespace(column))
    return [names[index] for index in range(len(names))]


def record_of(vocab: Vocabulary) -> ModelRecord:
    """For a model that was built without a record."""
    return ModelRecord.from_format_1(lambda namespace: vocab._token_to_index.get(namespace, ()))


def label_set(vocab: Vocabulary, scheme: Optional[str] = None) -> LabelSet:
    """The labels of a model with one column."""
    return LabelSet(label_names(vocab), scheme or record_of(vocab).columns[0].scheme)
