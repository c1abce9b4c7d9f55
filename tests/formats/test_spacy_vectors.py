import numpy
import pytest
import spacy

from at_allennlp.errors import InputError
from at_allennlp.formats.vectors import read_vectors


def test_a_pipeline_gives_its_words_with_their_vectors(tmp_path):
    pipeline = spacy.blank("xx")
    pipeline.vocab.set_vector("the", numpy.array([1, 2], "f"))
    pipeline.vocab.set_vector("Oslo", numpy.array([3, 4], "f"))
    pipeline.to_disk(tmp_path)
    found = [(word, vector.tolist()) for word, vector in read_vectors(f"spacy://{tmp_path}")]
    assert found == [("the", [1, 2]), ("Oslo", [3, 4])]


def test_a_missing_pipeline_and_one_without_vectors_are_named(tmp_path):
    with pytest.raises(InputError, match="no such spaCy pipeline"):
        list(read_vectors("spacy://xx_nothing_lg"))
    spacy.blank("xx").to_disk(tmp_path)
    with pytest.raises(InputError, match="no list of whole words"):
        list(read_vectors(f"spacy://{tmp_path}"))
