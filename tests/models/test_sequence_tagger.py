import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from allennlp.common.checks import ConfigurationError
from allennlp.data import allennlp_collate
from seqeval import metrics as seqeval
from updates import Shout, one_epoch

from at_allennlp.decoding.chains import best_path
from at_allennlp.formats.labels.schemes import count_ill_formed
from at_allennlp.formats.tagged_text import Column
from at_allennlp.modules.heads.head import Head
from at_allennlp.modules.inputs.parts import EmbeddingSite, Input

STOCK = {
    "word_embedding": {"type": "embedding", "embedding_dim": 6, "vocab_namespace": "words"},
    "character_encoder": {
        "type": "character_encoding",
        "embedding": {"embedding_dim": 4, "vocab_namespace": "characters"},
        "encoder": {"type": "lstm", "hidden_size": 3, "bidirectional": True},
    },
    "encoder": {"type": "lstm", "hidden_size": 5, "bidirectional": True},
    "decoder": {"type": "crf"},
}


@pytest.mark.parametrize("training", [True, False])
def test_stock_modules_take_the_same_weights_and_agree(tiny, training, device, monkeypatch):
    monkeypatch.setenv("AT_ALLENNLP_FLOAT32", "1")
    (fast, instances), (stock, _) = tiny(), tiny(**STOCK)
    stock.load_state_dict(fast.state_dict())
    batch = allennlp_collate(instances)
    with torch.set_grad_enabled(training):
        ours, theirs = (model.to(device).train(training)(**batch) for model in (fast, stock))
    assert ours["tags"] == theirs["tags"]
    torch.testing.assert_close(ours["loss"], theirs["loss"])


@pytest.mark.parametrize(
    "settings",
    [
        {"word_embedding": None},
        {"character_encoder": None},
        {"encoder": None},
        {"decoder": None},
        {"encoder": {"type": "gru", "hidden_size": 4}},
        {
            "character_encoder": {
                **STOCK["character_encoder"],
                "encoder": {"type": "cnn", "embedding_dim": 4, "num_filters": 2},
            }
        },
    ],
)
def test_any_part_can_go_or_change_and_the_rest_still_overfits(tiny, settings):
    model, instances = tiny(**settings)
    optimizer, batch = torch.optim.Adam(model.parameters(), 0.05), allennlp_collate(instances)
    for _ in range(60):
        optimizer.zero_grad()
        model(**batch)["loss"].backward()
        optimizer.step()
    assert model.eval()(**batch)["tags"] == [instance["sentences"].tags for instance in instances]


@Input.register("word_length")
class WordLength(Input):
    def __init__(self, size: int):
        self.table, self.site = torch.nn.Embedding(10, size), EmbeddingSite("lengths")
        super().__init__(size, length_table=self.table, length_site=self.site)

    def embed(self, batch, tokens):
        vectors = self.table(torch.tensor([len(word) for word in batch.words]))
        return self.site(vectors, batch.packing.owners, batch.packing.owners)


def test_a_registered_input_is_read_trained_perturbed_and_saved(tiny):
    model, instances = tiny(inputs={"length": {"type": "word_length", "size": 3}})
    assert model.encoder.get_input_dim() == 6 + 2 * 3 + 3
    settings = {"embeddings": ["lengths"], "edits": [Shout(1)]}
    mild, harsh = (one_epoch(model, instances, {**settings, "alpha": alpha}) for alpha in (0, 1))
    assert mild["length_table.weight"].any()
    assert not torch.equal(mild["length_table.weight"], harsh["length_table.weight"])
    assert "length_table.weight" in model.state_dict()


def test_the_manuals_own_input_works_under_a_free_name(tiny):
    manual = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[2], {})
    model, instances = tiny(inputs={"length": {"type": "length"}})
    assert one_epoch(model, instances, {})["length_table.weight"].any()
    with pytest.raises(ConfigurationError, match="'words' already"):
        tiny(inputs={"words": {"type": "length"}})


def test_a_model_needs_an_input(tiny):
    with pytest.raises(ConfigurationError, match="no input"):
        tiny(word_embedding=None, character_encoder=None)


def test_the_loss_is_the_mean_over_sentences_and_unknown_tags_are_not_scored(tiny):
    model, instances = tiny(["Old/_ owls/N rarely/_ hunt/V", "Mice/N hide/_", "Hush/_"])
    losses = [model(**allennlp_collate([instance]))["loss"].item() for instance in instances]
    assert losses[0] > 0 and losses[1] > 0 and losses[2] == 0
    assert model.heads.first.metric._counts["words"] == 3
    assert model(**allennlp_collate(instances))["loss"].item() == pytest.approx(sum(losses) / 3)
    assert model.heads.first.labels.names == ["N", "V"]


@pytest.mark.parametrize(
    "scheme, tags, expected",
    [
        ("IOB2", "B-X I-X O B-X", ["B-X", "L-X", "O", "U-X"]),
        ("IOB2", "B-X _ I-X O", ["B-X U-X", None, "L-X", "O"]),
        ("IOB1", "_ I-X _", [None, "B-X I-X L-X U-X", None]),
        ("BIOES", "B-X _ E-X S-X _", ["B-X", None, "L-X", "U-X", None]),
    ],
)
def test_a_span_may_go_on_through_an_unknown_tag(tiny, scheme, tags, expected):
    model, (instance,) = tiny([" ".join(f"w/{tag}" for tag in tags.split())], scheme)
    label_set = model.heads.first.labels
    names = label_set.names
    for row, labels in zip(label_set.allowed(instance["sentences"].tags), expected, strict=True):
        assert {n for n, ok in zip(names, row) if ok} == set(labels.split() if labels else names)


@pytest.mark.parametrize("decoder", ["fast_crf", "crf", "softmax"])
def test_even_an_untrained_model_decodes_well_formed_spans(tiny, decoder):
    row = "a/B-X b/L-X c/O d/U-Y e/B-Y f/I-Y g/L-Y"
    model, instances = tiny([row], "BIOUL", decoder={"type": decoder})
    packing = allennlp_collate(instances)["sentences"].packing
    for _ in range(20):
        chain = model.heads.first.decoder.decoding_chain().arrays()
        path = best_path(5 * torch.randn(7, 9).numpy(), packing, chain)
        assert (
            count_ill_formed([model.heads.first.labels.names[label] for label in path], "BIOUL")
            == 0
        )


def test_scores_equal_seqeval():
    draw, tags = random.Random(0), ["O", "O", "B-X", "I-X", "B-Y", "I-Y"]
    gold = [draw.choices(tags, k=draw.randint(1, 6)) for _ in range(300)]
    guessed = [[draw.choice(tags) if draw.random() < 0.2 else t for t in row] for row in gold]
    scores = Head(Column(scheme="IOB2")).metric
    scores(guessed[:100], gold[:100])
    scores(guessed[100:], gold[100:])
    assert scores.get_metric(reset=True) == pytest.approx(
        {
            "accuracy": seqeval.accuracy_score(gold, guessed),
            "sentence_accuracy": sum(a == b for a, b in zip(gold, guessed)) / 300,
            "precision": seqeval.precision_score(gold, guessed),
            "recall": seqeval.recall_score(gold, guessed),
            "f1": seqeval.f1_score(gold, guessed),
        }
    )


@pytest.mark.parametrize("scheme", ["IOB2", None])
def test_the_span_margin_raises_the_outside_score_in_training_alone(tiny, scheme):
    rows = ["Ada/B-PER sings/O", "in/O Oslo/B-LOC"]
    (model, instances), (plain, _) = tiny(rows, scheme, span_margin=2.0), tiny(rows, scheme)
    batch = allennlp_collate(instances)
    assert model.eval()(**batch)["loss"] == plain.eval()(**batch)["loss"]
    if scheme:
        plain.heads.first.projection.bias.data[plain.heads.first.labels.ids["O"]] += 2
    torch.testing.assert_close(model.train()(**batch)["loss"], plain.train()(**batch)["loss"])


def test_a_teachers_tags_get_no_span_margin(tiny):
    rows = ["Ada/B-PER sings/O", "in/O Oslo/B-LOC"]
    (model, instances), (plain, _) = tiny(rows, "IOB2", span_margin=2.0), tiny(rows, "IOB2")
    batch = allennlp_collate(instances)
    batch["sentences"] = replace(batch["sentences"], is_taught=True)
    assert model.train()(**batch)["loss"] == plain.train()(**batch)["loss"]


def test_what_heads_store_does_not_depend_on_the_corpus_order(train, treebank, tmp_path):
    sentences = Path(treebank["test_data_path"]).read_text().strip().split("\n\n")
    tables = []
    for ordered in (sentences, sentences[::-1]):
        (tmp_path / "train.conllu").write_text("\n\n".join(ordered) + "\n\n")
        settings = {"train_data_path": str(tmp_path / "train.conllu"), "trainer.num_epochs": 1}
        run = train("ud_full_baseline", {**treebank, **settings})
        paths = [*run.glob("vectors/*/entries.json"), *run.glob("vocabulary/*_labels.txt")]
        tables.append({path.relative_to(run): path.read_text() for path in paths})
    assert len(tables[0]) >= 7 and tables[0] == tables[1]
