import pytest

from at_allennlp import Tagger
from at_allennlp.data import corpus_size

BY_SIZE = {
    "data_loader.batch_size": {"small": 2, "large": 4},
    "trainer.num_epochs": {"small": 1, "large": 2},
}


@pytest.fixture
def paths(tmp_path):
    path = tmp_path / "twenty_words.tsv"
    path.write_text("Owls\tN\nhunt\tV\n\n" * 10)
    return {"train_data_path": str(path), "validation_data_path": str(path)}


@pytest.mark.parametrize("threshold, layers, epochs", [(21, 1, 1), (20, 2, 2)])
def test_the_size_picks_the_settings_and_stays_with_the_archive(
    train, paths, metrics_of, monkeypatch, threshold, layers, epochs
):
    with monkeypatch.context() as patch:
        patch.setattr(corpus_size, "LARGE_FROM_WORDS", threshold)
        run = train("columns_at", {**paths, **BY_SIZE})
    assert metrics_of(run)["epoch"] + 1 == epochs
    assert Tagger.load(run / "model.tar.gz").network.model.encoder._module.num_layers == layers


def test_an_override_holds_for_any_size(train, paths, monkeypatch):
    monkeypatch.setattr(corpus_size, "LARGE_FROM_WORDS", 1)
    run = train("columns_at", {**paths, "model.dropout": 0.45})
    assert Tagger.load(run / "model.tar.gz").network.model.dropout.p == 0.45


def test_an_earlier_runs_vocabulary_keeps_its_size(train, paths, monkeypatch):
    first = train("columns_at", paths)
    monkeypatch.setattr(corpus_size, "LARGE_FROM_WORDS", 1)
    vocabulary = {"type": "from_files", "directory": str(first / "vocabulary")}
    run = train("columns_at", {**paths, "vocabulary": vocabulary})
    assert Tagger.load(run / "model.tar.gz").network.model.encoder._module.num_layers == 1


@pytest.mark.parametrize("words, epochs", [(1, 2), (60, 3), (1000, 4)])
def test_the_epoch_budget_keeps_within_its_limits(train, paths, metrics_of, words, epochs):
    budget = {"words": {"small": words, "large": 0}, "fewest": 2, "most": 4}
    trainer = {"optimizer": "adam", "cuda_device": -1, "run_confidence_checks": False}
    run = train("columns_baseline", {**paths, "epoch_budget": budget, "trainer": trainer})
    assert metrics_of(run)["epoch"] + 1 == epochs
