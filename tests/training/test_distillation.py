import json
from collections import Counter
from pathlib import Path

import pytest
from allennlp.common import file_utils
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.adversarial.edits import HideVectors
from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import convert
from at_allennlp.formats.reading import read_sentences
from at_allennlp.models.sequence_tagger import SequenceTagger


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path / "cache")


@pytest.fixture
def settings(span_run, span_file, tmp_path):
    """The student's own corpus names no place but Oslo, and is in another scheme."""
    rows = [(["Ada", "visits", "Oslo"], ["B-PER", "O", "B-LOC"]), (["the", "ferries"], ["O", "O"])]
    lines = [
        "".join(f"{word}\t{tag}\n" for word, tag in zip(words, convert(tags, "BIOES")))
        for words, tags in rows * 60
    ]
    (tmp_path / "few.tsv").write_text("\n".join(lines))
    return {
        "train_data_path": str(tmp_path / "few.tsv"),
        "validation_data_path": str(span_file),
        "unlabeled_data_path": str(span_file),
        "teacher": str(span_run / "model.tar.gz"),
        "data_loader.batch_size": 4,
    }


@pytest.mark.parametrize("config", ["columns_at", "columns_baseline"])
def test_a_student_learns_what_only_its_teacher_knows(train, settings, config, metrics_of):
    alone = train(config, {**settings, "teacher": None, "trainer.num_epochs": 4})
    student = train(config, {**settings, "trainer.num_epochs": 4})
    assert metrics_of(student)["best_validation_f1"] > metrics_of(alone)["best_validation_f1"] + 0.2
    assert (student / "tagger.zip").exists()


def test_most_taught_sentences_are_learnt_unedited(train, settings, monkeypatch):
    taught, forward = [], SequenceTagger.forward

    def watched(model, sentences, **others):
        if sentences.is_taught:
            taught.extend(words == ["x"] * len(words) for words in sentences.sentences)
        return forward(model, sentences, **others)

    monkeypatch.setattr(SequenceTagger, "forward", watched)
    monkeypatch.setattr(HideVectors, "apply", lambda _, draft: draft.respell_all(lambda _: "x"))
    train("columns_at", {**settings, "trainer.num_epochs": 4})
    assert len(taught) > 200
    assert 0.2 < sum(taught) / len(taught) < 0.4


@pytest.fixture
def words_of(tmp_path, settings):
    """Gives a run's words with a row in the word table, and those that count as seen."""
    text = "Ada visits Lima\nferries link Lima\nferries link Quito\n"
    (tmp_path / "text.txt").write_text(text)
    settings.update(unlabeled_data_path=str(tmp_path / "text.txt"), unlabeled_format="lines")

    def words_of(run):
        archive, export = (Tagger.load(run / name) for name in ("model.tar.gz", "tagger.zip"))
        words = ["Ada", "Lima", "link", "Quito"]
        seen = list(filter(archive.network.has_seen, words))
        assert list(filter(export.network.has_seen, words)) == seen
        ours, theirs = (each.tag([words])[0].confidences for each in (export, archive))
        assert ours == pytest.approx(theirs, abs=0.02)
        rows = archive.network.model.word_lexicon.ids
        return [word for word in words if word.lower() in rows], seen

    return words_of


def test_words_that_a_teacher_tags_twice_get_rows_but_count_as_unseen(train, settings, words_of):
    assert words_of(train("columns_at", settings)) == (["Ada", "Lima", "link"], ["Ada"])
    assert words_of(train("columns_at", {**settings, "teacher": None})) == (["Ada"], ["Ada"])


def test_a_vocabulary_of_the_users_own_gains_no_word(train, settings, words_of):
    own = {"vocabulary": {"min_count": {"words": 2}}}
    assert words_of(train("columns_at", {**settings, **own})) == (["Ada"], ["Ada"])


def test_a_taught_word_is_seen_once_further_training_has_its_label(
    train, settings, words_of, tmp_path
):
    (tmp_path / "more.tsv").write_text("Lima\tB-LOC\nwaits\tO\n\n" * 9)
    further = {
        "start_from": str(train("columns_at", settings)),
        "train_data_path": str(tmp_path / "more.tsv"),
        "validation_data_path": str(tmp_path / "more.tsv"),
        "forget_labels": True,
    }
    assert words_of(train("columns_at", further)) == (["Ada", "Lima", "link"], ["Ada", "Lima"])


def test_the_teacher_tags_each_sentence_once_for_all_runs(train, settings, span_file, monkeypatch):
    tagged, tag = [], Tagger.tag

    def recording(self, sentences, **options):
        tagged.extend(map(tuple, sentences))
        return tag(self, sentences, **options)

    monkeypatch.setattr(Tagger, "tag", recording)
    train("columns_at", settings)
    monkeypatch.delattr(Tagger, "load")
    train("columns_at", {**settings, "random_seed": 2})
    assert sorted(tagged) == sorted({tuple(each.words) for each in read_sentences(span_file)})


def test_all_four_columns_are_taught(train, full_run, treebank, monkeypatch):
    known, forward = Counter(), SequenceTagger.forward

    def watched(model, sentences, **others):
        if sentences.is_taught:
            for name, rows in sentences.columns.items():
                known[name] += sum(value is not None for row in rows for value in row)
            known["words"] += len(sentences.words)
        return forward(model, sentences, **others)

    monkeypatch.setattr(SequenceTagger, "forward", watched)
    taught = {"teacher": str(full_run), "unlabeled_data_path": treebank["train_data_path"]}
    train("ud_full_at", {**treebank, **taught, "train_share": 0.05, "unlabeled_ratio": 10})
    assert known["words"] > 500
    assert all(known[name] > 0.9 * known["words"] for name in ("upos", "xpos", "feats", "lemma"))


def test_a_teacher_for_another_task_is_refused(train, settings, sample_run):
    with pytest.raises(InputError, match="trained for the same task"):
        train("columns_at", {**settings, "teacher": str(sample_run)})


def test_a_teacher_that_lacks_a_label_is_refused_unless_that_may_go(train, settings, tmp_path):
    (tmp_path / "firms.tsv").write_text("near\tO\nAcme\tB-ORG\n")
    settings["train_data_path"] = [settings["train_data_path"], str(tmp_path / "firms.tsv")]
    with pytest.raises(InputError, match="never gives ORG.*forget_labels"):
        train("columns_at", settings)
    run = train("columns_at", {**settings, "forget_labels": True, "trainer.num_epochs": 1})
    assert (run / "tagger.zip").exists()


def test_what_the_teacher_has_learnt_is_not_held_out(train, settings, span_file, tmp_path):
    (tmp_path / "more.tsv").write_text("".join(f"near\tO\nQuito{n}\tB-LOC\n\n" for n in range(30)))
    settings["train_data_path"] = [str(span_file), str(tmp_path / "more.tsv")]
    run = train("columns_at", {**settings, "validation_data_path": None, "trainer.num_epochs": 1})
    held_out = read_sentences(run / "splits" / "validation.jsonl")
    assert [sentence.words[1][:5] for sentence in held_out] == ["Quito"] * 18


def test_a_teacher_needs_a_model_and_plain_text(train, settings, tmp_path):
    with pytest.raises(InputError, match="is no model"):
        train("columns_at", {**settings, "teacher": str(tmp_path / "nothing")})
    with pytest.raises((ConfigurationError, InputError), match="Set unlabeled_data_path"):
        train("columns_at", {**settings, "unlabeled_data_path": None})


def test_a_teacher_and_plain_text_need_no_labelled_file(cli, span_run, span_file, tmp_path):
    gold = list(read_sentences(span_file))
    (tmp_path / "text.txt").write_text("".join(" ".join(each.words) + "\n" for each in gold))
    overrides = {
        "teacher": str(span_run),
        "unlabeled_data_path": str(tmp_path / "text.txt"),
        "unlabeled_format": "lines",
        "model.subword_vectors": None,
        "trainer.num_epochs": 6,
    }
    config = Path(__file__).parents[2] / "training_configs" / "columns_baseline.jsonnet"
    command = "train", config, "-s", tmp_path / "run", "-o", json.dumps(overrides)
    assert cli(*command, "--dry-run")[0] == 0
    status, printed, errors = cli(*command, "--force")
    assert status == 0, errors
    assert "agreement with the teacher" in printed + errors
    assert Tagger.load(tmp_path / "run").evaluate(span_file)["f1"] > 0.6
