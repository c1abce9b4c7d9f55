"""Signals, and resuming."""

import os
import signal
from contextlib import contextmanager

import pytest
import torch
from allennlp.common.util import SigTermReceived, _handle_sigterm

from at_allennlp import Tagger
from at_allennlp.signals import signals_held
from at_allennlp.training.run import TrainModel

SHORT = {"trainer.num_epochs": 4, "train_share": 0.3}


@pytest.fixture(autouse=True)
def allennlps_handlers():
    before = signal.signal(signal.SIGTERM, _handle_sigterm)
    # A shell ignores SIGINT for the jobs that it starts in the background.
    before_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGTERM, before)
    signal.signal(signal.SIGINT, before_interrupt)


@contextmanager
def signal_in_a_pass(number, when):
    sent = []

    def send(*_):
        if when() and not sent:
            sent.append(number)
            os.kill(os.getpid(), number)

    with torch.nn.modules.module.register_module_forward_hook(send):
        yield


@pytest.mark.parametrize(
    "config, number, kind",
    [
        ("ud_full_at", signal.SIGINT, KeyboardInterrupt),
        ("paper/ud_at", signal.SIGTERM, SigTermReceived),
    ],
)
def test_a_stopped_run_leaves_an_archive_and_resumes_to_the_same_end(
    config, number, kind, train, treebank, tmp_path, metrics_of
):
    settings = {**SHORT, **treebank}
    with signal_in_a_pass(number, (tmp_path / "metrics_epoch_1.json").exists), pytest.raises(kind):
        train(config, settings, tmp_path)
    assert not (tmp_path / "metrics_epoch_2.json").exists()
    assert Tagger.load(tmp_path / "model.tar.gz").tag([["The"]])[0].tags

    resumed, alone = train(config, settings, tmp_path, recover=True), train(config, settings)
    for name in ("best.th", "model_state_e4_b0.th"):
        weights = (dict(torch.load(run / name)) for run in (resumed, alone))
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert metrics_of(resumed)["test_loss"] == metrics_of(alone)["test_loss"]


def test_a_run_that_ran_out_of_patience_trains_no_more(train, treebank, metrics_of):
    settings = {**SHORT, **treebank, "trainer.patience": 1, "trainer.optimizer.lr": 1e-12}
    run = train("ud_at", settings)
    before = metrics_of(run)
    assert before["epoch"] == 1
    (run / "metrics.json").unlink()
    assert metrics_of(train("ud_at", settings, run, recover=True)) == before


def test_a_signal_during_the_test_leaves_an_archive_too(train, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainModel, "finish", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train("sample_at", {**SHORT, "trainer.num_epochs": 1}, tmp_path)
    assert Tagger.load(tmp_path / "model.tar.gz").labels


def test_a_second_signal_does_not_wait():
    steps = []
    with pytest.raises(KeyboardInterrupt), signals_held():
        for step in range(3):
            signal.raise_signal(signal.SIGINT)
            steps.append(step)
    assert steps == [0]
