"""The callback on padded tables: allennlp-models' taggers, parser and classifier, a transformer."""

import json

import allennlp_models.structured_prediction  # noqa: F401
import allennlp_models.tagging  # noqa: F401
import pytest
import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError

from at_allennlp import Tagger
from at_allennlp.adversarial.perturbations import Ball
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


EMBEDDER = {"token_embedders": {"tokens": {"type": "embedding", "embedding_dim": 4}}}
CLASSIFIER = {
    "type": "basic_classifier",
    "seq2vec_encoder": {"type": "boe", "embedding_dim": 4},
}
PARSER = {
    "type": "biaffine_parser",
    "encoder": {"type": "lstm", "input_size": 4, "hidden_size": 4},
    "tag_representation_dim": 4,
    "arc_representation_dim": 4,
}


@pytest.fixture
def stock_passes(tmp_path):
    """Trains a stock model on its stock reader. Gives the words and other inputs of each pass."""

    def run(model, adversary=None, loader=None):
        path, texts = tmp_path / "corpus", [["café", "noir"], ["cafe", "noir"]]
        if model is PARSER:
            reader, field, embedder = {"type": "universal_dependencies"}, "words", "text"
            rows = "1\t{}\t_\tNOUN\t_\t_\t0\troot\t_\t_\n2\t{}\t_\tADJ\t_\t_\t1\tamod\t_\t_\n\n"
            lines = [rows.format(*words) for words in texts]
        else:
            reader = {"type": "text_classification_json", "tokenizer": {"type": "whitespace"}}
            field, embedder = "tokens", "_text"
            lines = [json.dumps({"text": " ".join(w), "label": w[0]}) + "\n" for w in texts]
        path.write_text("".join(lines), encoding="utf-8")
        callback = {"type": "adversarial", "edits": [{"type": "accents", "rate": 1}]}
        callback["embeddings"] = [f"{embedder}_field_embedder.token_embedder_tokens"]
        config = {
            "dataset_reader": reader,
            "train_data_path": str(path),
            "model": model | {"text_field_embedder": EMBEDDER},
            "data_loader": {"batch_size": 2} | (loader or {}),
            "trainer": {"optimizer": "adam", "num_epochs": 1, "cuda_device": -1},
        }
        config["trainer"] |= {"callbacks": [callback | {"alpha": 0} | (adversary or {})]}
        config["trainer"] |= {"run_confidence_checks": False}
        params = Params(json.loads(json.dumps(config)))
        loop = TrainModel.from_params(params, serialization_dir=str(tmp_path), local_rank=0)
        passes, forward = [], loop.model.forward

        def recorded(**inputs):
            ids = inputs[field]["tokens"]["tokens"][:, 0].tolist()
            others = {name: each.tolist() for name, each in inputs.items() if torch.is_tensor(each)}
            passes.append((list(map(loop.model.vocab.get_token_from_index, ids)), others))
            return forward(**inputs)

        loop.model.forward = recorded
        loop.run()
        return passes

    return run


@pytest.mark.parametrize(
    "model, loader",
    [(CLASSIFIER, None), (PARSER, None), (CLASSIFIER, {"max_instances_in_memory": 2})],
)
def test_the_edits_respell_any_text_field_and_keep_the_labels(stock_passes, model, loader):
    (clean, labels), (edited, edited_labels) = stock_passes(model, loader=loader)
    assert (clean, edited) == (["café", "cafe"], ["cafe", "cafe"])
    assert labels and edited_labels == labels


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"adversary": {"edited_fields": ["label"]}}, r"which are \['tokens'\]"),
        ({"adversary": {"edits": ["hide"]}}, "need one of at_allennlp's readers"),
    ],
)
def test_edits_that_could_do_nothing_are_refused(stock_passes, settings, message):
    with pytest.raises(ConfigurationError, match=message):
        stock_passes(CLASSIFIER, **settings)
