"""What a vocabulary holds: each column's labels, the corpus's words, and those of plain text."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Optional

from allennlp.data import Vocabulary

from at_allennlp.decoding.labels import LabelSet
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.sentence import TAGS

LABELS = "labels"
WORDS, CHARACTERS = "words", "characters"
# It tells the two kinds apart, so only a vocabulary that has both kinds has this namespace.
_LABELLED = "labelled_words"
_FEWEST_OCCURRENCES = 2  # A row for a word that is seen once would only learn that sentence.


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


def labelled_words(vocab: Vocabulary) -> Collection[str]:
    return vocab._token_to_index.get(_LABELLED) or vocab.get_token_to_index_vocabulary(WORDS)


def add_plain_words(vocab: Vocabulary, counts: Mapping[str, int]) -> None:
    """Give them rows in the word table, without making them words that training has labelled."""
    known = vocab.get_token_to_index_vocabulary(WORDS)
    kept = {word: n for word, n in counts.items() if n >= _FEWEST_OCCURRENCES or word in known}
    vocab.add_tokens_to_namespace(list(labelled_words(vocab)), _LABELLED)
    # Words of equal counts are sorted, as the text's order would spell out its sentences.
    vocab.add_tokens_to_namespace(sorted(kept, key=lambda word: (-kept[word], word)), WORDS)
    retained = vocab._retained_counter
    retained[WORDS] = Counter(retained[WORDS]) + Counter(kept)


def join_labelled_words(vocab: Vocabulary, earlier: Vocabulary, new: Vocabulary) -> None:
    """For a `vocab` that has the entries of the two others."""
    if _LABELLED in vocab._token_to_index:
        vocab.add_tokens_to_namespace([*labelled_words(earlier), *labelled_words(new)], _LABELLED)
