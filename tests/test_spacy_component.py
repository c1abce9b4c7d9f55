"""A saved spaCy pipeline holds its model."""

import pickle
import shutil
from pathlib import Path

import pytest
import spacy

from at_allennlp.errors import InputError

ARCHIVES = Path(__file__).parents[1] / "fixtures" / "archives"


def tags(nlp):
    return [(token.pos_, token.lemma_) for token in nlp("Le chat dort dans la maison.")]


@pytest.mark.parametrize("name", ["export_1.zip", "format_2.tar.gz"])
def test_a_saved_pipeline_tags_with_its_own_model_anywhere(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ARCHIVES / name, name)
    nlp = spacy.blank("xx")
    nlp.add_pipe("at_allennlp", config={"model": name})
    expected = tags(nlp)
    assert all(pos and lemma for pos, lemma in expected)
    Path(name).unlink()
    Path(name).write_text("another file of the same name")
    nlp.to_disk("saved")
    spacy.load("saved").to_disk("saved")
    assert tags(spacy.load("saved")) == expected
    assert tags(type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())) == expected
    assert tags(pickle.loads(pickle.dumps(spacy.load("saved")))) == expected


def test_a_wrong_path_is_reported_as_the_component_is_added():
    with pytest.raises(InputError, match="absent.zip does not exist"):
        spacy.blank("xx").add_pipe("at_allennlp", config={"model": "absent.zip"})


def test_a_pipeline_that_was_saved_without_its_model_follows_its_path(tmp_path):
    nlp = spacy.blank("xx")
    nlp.add_pipe("at_allennlp", config={"model": str(ARCHIVES / "export_1.zip")})
    nlp.to_disk(tmp_path)
    shutil.rmtree(tmp_path / "at_allennlp")
    assert tags(spacy.load(tmp_path)) == tags(nlp)
