"""The callback on padded tables: allennlp-models' crf_tagger, and a transformer."""

import allennlp_models.tagging  # noqa: F401
import pytest
import torch
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.adversarial.ball import Ball
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.report.probes import attacked_tags

SENTENCES = [["Le", "chat", "de", "la", "voisine", "dort", "sous", "les", "arbres"], ["Le", "de"]]
GOLD = [["DET", "NOUN", "ADP", "DET", "NOUN", "VERB", "ADP", "DET", "NOUN"], ["DET", "ADP"]]


def perturb(run, metrics_of, alpha):
    tagger = Tagger.load(run)
    names = metrics_of(run, "config.json")["trainer"]["callbacks"][0]["embeddings"]
    batch = tagger.network.inputs(SENTENCES, {"tags": GOLD})
    with tapped(find_embeddings(tagger.network.model, names), batch) as taps:
        loss = tagger.network.model(**batch)["loss"]
    ball = Ball(taps, alpha)
    return taps, [ball.steepest(torch.autograd.grad(loss, [t.offset for t in taps])), ball.random()]


def assert_norms(taps, offsets, alpha, real_rows):
    """`real_rows[tap][sentence]` is how many vectors are not padding."""
    for sentence in range(2):
        squares = size = 0
        for tap, offset, counts in zip(taps, offsets, real_rows):
            rows = (tap.sentences == sentence) & tap.real
            assert rows.sum() == counts[sentence]
            assert not offset[~tap.real].any()
            squares += (offset[rows] / tap.vectors[rows].std(unbiased=False)).square().sum().item()
            size += offset[rows].numel()
        assert squares**0.5 == pytest.approx(alpha * size**0.5, rel=1e-4)


@pytest.fixture(scope="module")
def train_stock(train, sample_paths):
    def run(overrides):
        small = {"trainer.num_epochs": 1, "model.encoder.hidden_size": 8}
        small |= {"dataset_reader.max_instances": 60}
        return train("ud_crf_tagger_at", {**sample_paths, **small, **overrides})

    return run


def test_crf_tagger_is_perturbed_sentence_by_sentence_and_not_on_padding(train_stock, metrics_of):
    run = train_stock({})
    assert metrics_of(run)["training_adversarial_loss"] > metrics_of(run)["training_clean_loss"]
    taps, perturbations = perturb(run, metrics_of, 0.1)
    letters = [len("".join(words)) for words in SENTENCES]
    # AllenNLP runs its embedders in alphabetical order.
    for offsets in perturbations:
        assert_norms(taps, offsets, 0.1, [letters, [9, 2]])
    tagger = Tagger.load(run)
    clean = [result.tags for result in tagger.tag(SENTENCES)]
    assert attacked_tags(tagger, SENTENCES, GOLD, [0]) == [clean]


def test_crf_tagger_counts_each_batch_once(train_stock, metrics_of):
    frozen = {"trainer.optimizer.lr": 0.0, "model.dropout": None}
    plain = metrics_of(train_stock({**frozen, "trainer.callbacks": []}))
    attacked = metrics_of(train_stock({**frozen, "trainer.callbacks.0.alpha": 20}))
    assert attacked["training_accuracy3"] == plain["training_accuracy3"] > 0


def test_crf_tagger_must_name_its_tables(train_stock):
    with pytest.raises(ConfigurationError, match="token_embedder_tokens"):
        train_stock({"trainer.callbacks.0.embeddings": None})


def test_a_transformer_is_perturbed_by_subword_and_tags_past_its_window(
    train, sample_paths, tiny_transformer, metrics_of, device
):
    transformer = {"type": "pretrained_transformer_mismatched", "max_length": 16}
    transformer["model_name"] = str(tiny_transformer)
    overrides = {
        "dataset_reader.token_indexers.pieces": transformer,
        "model.text_field_embedder.token_embedders.pieces": transformer,
        "trainer.cuda_device": -1 if device.type == "cpu" else 0,
        "trainer.use_amp": device.type == "cuda",
    }
    run = train("ud_transformer_at", {**sample_paths, **overrides})
    assert metrics_of(run)["training_adversarial_loss"] > metrics_of(run)["training_clean_loss"]
    taps, perturbations = perturb(run, metrics_of, 0.02)
    # 29 pieces make three windows, and each window has [CLS] and [SEP].
    for offsets in perturbations:
        assert_norms(taps, offsets, 0.02, [[29 + 3 * 2, 2 + 2]])
    (result,) = Tagger.load(run / "model.tar.gz").tag([SENTENCES[0] * 20])
    assert len(result.tags) == len(result.confidences) == 180
