"""`start_from`."""

import json
import shutil
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.errors import InputError
from at_allennlp.formats.reading import read_sentences

ARCHIVES = Path(__file__).parents[2] / "fixtures" / "archives"
STANDING_STILL = {"trainer.num_epochs": 1, "trainer.optimizer.lr": 0}


def tags_of(model, sentences):
    results = Tagger.load(model).tag(sentences)
    return [{name: column.tags for name, column in each.columns.items()} for each in results]


def test_new_words_characters_and_labels_are_taken_in(train, span_run, span_file, tmp_path):
    (tmp_path / "more.tsv").write_text("Ørsted\tB-ORG\nnear\tO\nOslo\tB-LOC\n\n" * 60)
    earlier = shutil.copy(span_run / "model.tar.gz", tmp_path)
    paths = {"start_from": earlier, "train_data_path": [str(tmp_path / "more.tsv"), str(span_file)]}
    # The earlier model's shape stands, whatever the config says.
    run = train("columns_at", {**paths, "model.encoder.hidden_size": 7, "trainer.num_epochs": 4})
    Path(earlier).unlink()
    for model in ("model.tar.gz", "tagger.zip"):
        (result,) = tags_of(run / model, [["Ørsted", "near", "Cape", "Verde"]])
        assert result == {"tags": ["B-ORG", "O", "B-LOC", "I-LOC"]}
    assert "Ø" in (run / "vocabulary" / "characters.txt").read_text().split()


def test_every_head_begins_where_it_ended(train, full_run, treebank, tmp_path):
    # A feature that sorts first, and new edits and tags, move the rows of two heads.
    rows = [
        f"1\tzu{stem}xx\t{stem}\tADJ\tJJ\tAbbr=Yes\t_\t_\t_\t_\n\n" for stem in ("ab", "cd", "ef")
    ]
    (tmp_path / "more.conllu").write_text("".join(rows))
    paths = {**treebank, "train_data_path": str(tmp_path / "more.conllu")}
    paths |= {"start_from": str(full_run), **STANDING_STILL}
    with pytest.raises(InputError, match="lacks: DET, NOUN, .*VBZ, Case=Nom, "):
        train("ud_full_at", paths)
    run = train("ud_full_at", {**paths, "forget_labels": True})
    unseen = [sentence.words for sentence in read_sentences(treebank["test_data_path"])]
    assert tags_of(run, unseen) == tags_of(full_run, unseen)
    old, new = (Tagger.load(each / "model.tar.gz").network.model for each in (full_run, run))
    assert new.heads["lemma"].lexicon.size > old.heads["lemma"].lexicon.size
    assert len(new.heads["lemma"].entries) == len(old.heads["lemma"].entries) + 3

    again = train(
        "ud_full_at", {**treebank, **STANDING_STILL, "start_from": str(run), "forget_labels": True}
    )
    entries = Tagger.load(again / "model.tar.gz").network.model.heads["lemma"].entries
    assert entries == new.heads["lemma"].entries  # The old data does not count twice.


def test_an_earlier_order_of_words_is_not_handed_on(train, span_file):
    earlier = ARCHIVES / "format_1.tar.gz"
    settings = {"start_from": str(earlier), "train_data_path": str(span_file), **STANDING_STILL}
    run = train("columns_at", settings)
    _unknown, *words = (run / "vocabulary" / "words.txt").read_text().splitlines()
    assert words == sorted(words)
    old, new = (Tagger.load(each).network.model for each in (earlier, run / "model.tar.gz"))
    for word, row in old.word_lexicon.ids.items():
        vector = new.word_embedding.weight[new.word_lexicon.ids[word]]
        assert vector.allclose(old.word_embedding.weight[row])


def test_a_released_archive_brings_its_vectors(train, span_file):
    settings = {"start_from": str(ARCHIVES / "format_1.tar.gz"), "train_data_path": str(span_file)}
    run = train("columns_at", settings)
    model = Tagger.load(run / "model.tar.gz").network.model
    assert model.subword_vectors is not None and len(model.word_embedding.pretrained.rows) == 4


def test_another_task_keeps_the_encoder_alone(train, sample_run, span_file):
    paths = {"start_from": str(sample_run), "train_data_path": str(span_file)}
    run = train("columns_at", {**paths, **STANDING_STILL})
    old, new = (Tagger.load(each / "model.tar.gz") for each in (sample_run, run))
    assert sorted(new.labels) == ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]
    weights = [next(each.network.model.encoder.parameters()) for each in (old, new)]
    assert weights[0].equal(weights[1])


def test_it_takes_a_third_of_the_epochs(cli, span_run, span_file, tmp_path):
    config = Path(__file__).parents[2] / "training_configs" / "columns_baseline.jsonnet"
    settings = {"start_from": str(span_run), "train_data_path": str(span_file)}
    status, _, err = cli("train", config, "-s", tmp_path / "run", "-o", json.dumps(settings))
    assert status == 0 and "Epoch 1/10" in err.replace("  ", " ")


def test_data_that_lacks_a_label_stops_the_run_until_the_old_data_is_given(
    train, span_run, span_file, tmp_path
):
    more = tmp_path / "more.tsv"
    more.write_text("".join(f"Ada{n}\tB-PER\nvisits\tO\n\n" for n in range(30)))
    with pytest.raises(InputError, match="the new data lacks: LOC. Give the old data too"):
        train("columns_at", {"start_from": str(span_run), "train_data_path": str(more)})
    files = [str(span_file), str(more)]
    run = train("columns_at", {"start_from": str(span_run), "train_data_path": files})
    assert tags_of(run, [["Ada", "visits", "Lima"]]) == [{"tags": ["B-PER", "O", "B-LOC"]}]


def test_an_export_is_refused(train, span_run, span_file):
    settings = {"start_from": str(span_run / "tagger.zip"), "train_data_path": str(span_file)}
    with pytest.raises(InputError, match="is an export"):
        train("columns_at", settings)


def test_what_the_model_has_learnt_is_not_held_out(train, span_run, span_file, tmp_path):
    (tmp_path / "more.tsv").write_text("".join(f"near\tO\nQuito{n}\tB-LOC\n\n" for n in range(30)))
    files = [str(span_file), str(tmp_path / "more.tsv")]
    settings = {"start_from": str(span_run), "train_data_path": files, **STANDING_STILL}
    held_out = read_sentences(train("columns_at", settings) / "splits" / "validation.jsonl")
    assert [sentence.words[1][:5] for sentence in held_out] == ["Quito"] * 18
