"""No key is ignored, and no value gives a traceback."""

import functools
from pathlib import Path

import pytest
from allennlp.common.checks import ConfigurationError
from allennlp.modules import Seq2SeqEncoder
from allennlp.modules.seq2seq_encoders import PassThroughEncoder

import at_allennlp.plugin  # noqa: F401
from at_allennlp.training.settings import apply_overrides, check_config, read_config

CONFIGS = Path(__file__).parents[2] / "training_configs"


@functools.cache
def base():
    return read_config(CONFIGS / "ud_full_at.jsonnet")


def check(key, value):
    check_config(apply_overrides(base(), {key: value}, "test"))


@pytest.mark.parametrize(
    "key, nearest",
    [
        ("trainer.num_epoch", "trainer.num_epochs"),
        ("trainer.epochs", "trainer.num_epochs"),
        ("trainer.patiense", "trainer.patience"),
        ("trainer.cuda_devise", "trainer.cuda_device"),
        ("model.dropuot", "model.dropout"),
        ("model.encoder.hiden_size", "model.encoder.hidden_size"),
        ("model.character_encoder.embedding.dim", "model.character_encoder.embedding."),
        ("trainer.callbacks.0.alpah", "trainer.callbacks.0.alpha"),
        ("trainer.optimizer.weight_decai", "trainer.optimizer.weight_decay"),
        ("dataset_reader.colums", "dataset_reader.columns"),
        ("corpus.relase", "corpus.release"),
        ("epoch_budget.mots", "epoch_budget.most"),
        ("random_sed", "random_seed"),
        ("num_epochs", "trainer.num_epochs"),
        ("trainer.lr", "trainer.optimizer.lr"),
    ],
)
def test_a_key_that_nothing_reads_is_named_with_the_nearest_real_one(key, nearest):
    with pytest.raises(ConfigurationError) as error:
        check(key, 1)
    assert str(error.value).startswith(
        f"Nothing reads the key {key}. The nearest real key is {nearest}"
    )


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("trainer.num_epochs", "ten", "must be a whole number"),
        ("trainer.num_epochs", 0, "must be 1 or more"),
        ("trainer.num_epochs", 2.5, "must be a whole number"),
        ("trainer.num_epochs", None, "must be a whole number"),
        ("trainer.optimizer.lr", "0,01", "decimal point"),
        ("trainer.optimizer.lr", -1, "must be 0 or more"),
        ("trainer.optimizer.lr", {"small": 0.1, "large": -1}, "must be 0 or more"),
        ("trainer.optimizer.betas", [0.9], "a list of 2"),
        ("trainer.optimizer.parameter_groups", [[["a"], {"lrr": 1}]], "trainer.optimizer.lr|1.lr"),
        ("trainer.cuda_device", "gpu", "must be a whole number"),
        ("trainer.callbacks", {"type": "adversarial"}, "must be a list"),
        ("model.standardize", "false", "true or false.*without quotes"),
        ("model.dropout", 30, "from 0 to 1"),
        ("model.decoder", {"type": "sofmax"}, 'nearest type is "softmax"'),
        ("model.heads", {"lemma": {"wieght": 2}}, "nearest real key is model.heads.lemma.weight"),
        ("data_loader.batch_size", 0, "must be 1 or more"),
        ("train_data_path", 5, "must be a string or a list"),
        ("corpus.release", 2.16, "must be a string"),
        ("dataset_reader.columns", "upos", "must be a list or an object"),
        ("distributed", {"cuda_device": [0, 1]}, "distributed.cuda_devices"),
    ],
)
def test_a_bad_value_gets_one_message_that_names_its_key(key, value, message):
    with pytest.raises(ConfigurationError, match=message) as error:
        check(key, value)
    assert key in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    "key, value",
    [
        ("trainer.optimizer", "adam"),
        ("trainer.patience", None),
        ("trainer.grad_norm", True),
        ("trainer.validation_metric", ["+UPOS", "-loss"]),
        ("trainer.run_sanity_checks", False),
        ("model.regularizer", {"regexes": [["weight", {"type": "l2", "alpha": 0.1}]]}),
        ("model.initializer", {"regexes": [["bias", "zero"]]}),
        ("model.encoder", None),
        ("test_data_path", None),
        ("train_data_path", ["a.conllu", "b.conllu"]),
        ("vocabulary", {"min_count": {"words": 2}, "max_vocab_size": 1000}),
        ("data_loader", {"batch_sampler": {"type": "bucket", "batch_size": 4}}),
    ],
)
def test_what_allennlp_takes_is_accepted(key, value):
    check(key, value)
    with pytest.raises(ConfigurationError):  # The check did go on past it.
        check_config({**apply_overrides(base(), {key: value}, "test"), "zzz": 1})


def test_a_users_part_is_checked_by_its_signature_but_not_by_our_ranges():
    @Seq2SeqEncoder.register("settings_test", exist_ok=True)
    class Mine(PassThroughEncoder):
        def __init__(self, input_dim: int, alpha: float = 0.0):
            super().__init__(input_dim)

    check("model.encoder", {"type": "settings_test", "alpha": -1})
    with pytest.raises(ConfigurationError, match="nearest real key is model.encoder.alpha"):
        check("model.encoder", {"type": "settings_test", "alpah": 1})


def test_allennlps_own_command_is_stopped_too(train, tmp_path):
    with pytest.raises(ConfigurationError, match="trainer.num_epochs"):
        train("sample_at", {"trainer.num_epoch": 1}, tmp_path)
    assert not (tmp_path / "vocabulary").exists()


def test_settings_that_a_constructor_refuses_together_get_a_message(train):
    with pytest.raises(ConfigurationError, match="Trainer cannot be used: Using AMP requires"):
        train("sample_at", {"trainer.use_amp": True})
