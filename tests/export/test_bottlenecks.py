"""A deep LSTM's export gets thinner matrices, but only where its tags stay the same."""

import json
import random
import zipfile

import numpy
import pytest
import torch

from at_allennlp import Tagger
from at_allennlp.data.readers import ColumnReader
from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.export import calibration, thinning
from at_allennlp.export.bottleneck import Narrowing
from at_allennlp.export.calibration import GateUsage, gate_usage
from at_allennlp.export.writing import write_export
from at_allennlp.formats.tagged_text import Column
from at_allennlp.models.loading import load_model
from at_allennlp.models.network import TorchNetwork

WORDS = "Owls hunt mice . The quiet hide Go too ferries Lima".split()
SENTENCES = [random.Random(seed).choices(WORDS, k=1 + seed % 19) for seed in range(600)]


@pytest.fixture(autouse=True)
def short_calibration(monkeypatch):
    monkeypatch.setattr(calibration, "_BATCHES", 2)
    monkeypatch.setattr(calibration, "_SENTENCES", 30)


@pytest.mark.parametrize("bidirectional, bias", [(True, True), (False, False)])
def test_calibration_reads_as_torch_does(bidirectional, bias):
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(3, 4, num_layers=3, bias=bias, bidirectional=bidirectional)
    inputs = torch.randn(7, 2, 3)
    torch.testing.assert_close(calibration._read(lstm, inputs)[0], lstm(inputs)[0])


def test_every_kind_of_head_is_calibrated_without_a_trace(full_run):
    model = load_model(full_run).model.eval()
    before = random.getstate(), torch.get_rng_state().tolist()
    first, second = (gate_usage(model, model.encoder._module) for _ in range(2))
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
    assert all(parameter.grad is None for parameter in model.parameters())
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert [bool(usage.sensitivity.trace() > 0) for usage in first.values()] == [True, True]


def narrowed(weight, spreads, sensitivities, tolerance):
    """A bottleneck for independent columns and gates, with its middle and its weighted error."""
    mean = torch.linspace(-3, 3, weight.size(1))
    usage = GateUsage(
        mean.double(), spreads.square().diag().double(), sensitivities.diag().double()
    )
    found = Narrowing({(1, 0): usage}, tolerance).of_step(weight, (1, 0))
    if found is None:
        return None
    values = mean + spreads * torch.randn(2000, len(mean))
    middle = values @ found.down.T + found.shift
    errors = middle @ found.up.T + found.offset - values @ weight.T
    return middle, float((errors.square() @ sensitivities).mean().sqrt())


@pytest.mark.parametrize("side", ["columns", "gates"])
def test_a_bottleneck_keeps_what_varies_and_matters(side):
    torch.manual_seed(0)
    sizes = {"columns": torch.ones(384), "gates": torch.ones(512)}
    sizes[side][100:] = 0
    middle, error = narrowed(torch.randn(512, 384) / 400, *sizes.values(), tolerance=0.05)
    assert middle.size(1) == 112 and error < 0.05
    assert 0.5 < middle.abs().max() < 1.1


def test_a_matrix_that_is_needed_whole_gets_no_bottleneck():
    torch.manual_seed(0)
    assert narrowed(torch.randn(512, 384) / 400, torch.ones(384), torch.ones(512), 0.05) is None


@pytest.fixture
def exported(tiny, tmp_path):
    """exported(dev, **settings): the record of the check, the export, and the original."""

    def export(dev, layers=2, bidirectional=True, **settings):
        encoder = {"type": "fast_lstm", "hidden_size": 96, "num_layers": layers}
        table = {"type": "word_table", "embedding_dim": 200}
        encoder["bidirectional"] = bidirectional
        model, _ = tiny(encoder=encoder, word_embedding=table, **settings)
        model.heads.first.projection.weight.data *= 30  # so that the tags depend on the states
        if dev:
            (tmp_path / "splits").mkdir(exist_ok=True)
            lines = (json.dumps({"tokens": words}) + "\n" for words in dev)
            (tmp_path / "splits" / "validation.jsonl").write_text("".join(lines))
        write_export(model, ColumnReader(), {}, tmp_path, tmp_path / "tagger.zip")
        with zipfile.ZipFile(tmp_path / "tagger.zip") as file:
            contents = {name: file.read(name) for name in file.namelist()}
        check = json.loads(contents.pop("export.json")).get("bottlenecks")
        return (
            check,
            contents,
            Tagger.load(tmp_path / "tagger.zip"),
            Tagger(TorchNetwork(model, ColumnReader())),
        )

    return export


@pytest.mark.parametrize("settings", [{}, {"bidirectional": False, "character_encoder": None}])
def test_an_export_with_bottlenecks_stays_close(exported, settings, monkeypatch):
    monkeypatch.setattr(thinning, "_LEAST_AGREEMENT", 0.9)  # An untrained model has many near ties.
    check, contents, export, original = exported(SENTENCES, **settings)
    assert check["kept"] and "narrowing.onnx" in contents
    assert contents["sentences/0_0.onnx"].count(b"QGemm") == 2
    assert contents["sentences/1_0.onnx"].count(b"QGemm") == 1
    ours, theirs = export.tag(SENTENCES), original.tag(SENTENCES)
    pairs = [pair for a, b in zip(ours, theirs) for pair in zip(a.tags, b.tags)]
    assert len({tag for _, tag in pairs}) > 1
    assert check["dev_words"] == len(pairs)
    assert check["agreement"] == sum(a == b for a, b in pairs) / len(pairs)
    found, wanted = (numpy.hstack([e.confidences for e in each]) for each in (ours, theirs))
    assert numpy.abs(found - wanted).mean() < 0.02
    assert export.tag(SENTENCES[7:8])[0].confidences == pytest.approx(ours[7].confidences, abs=1e-6)


def test_bottlenecks_that_change_too_many_tags_are_left_out(exported, monkeypatch):
    whole = exported(None)[1]
    monkeypatch.setattr(thinning, "_TOLERANCE", 10)
    check, contents, *_ = exported(SENTENCES)
    assert check["agreement"] < 0.9975 and not check["kept"]
    assert contents == whole


def test_bottlenecks_are_found_on_one_thread(exported, monkeypatch):
    """Only at real sizes does the rounding show, so this looks at the threads themselves."""
    before, seen = torch.get_num_threads(), []

    def calibrate(*arguments):
        seen.append(torch.get_num_threads())
        return gate_usage(*arguments)

    monkeypatch.setattr(thinning, "gate_usage", calibrate)
    torch.set_num_threads(2)
    try:
        exported(SENTENCES)
        assert (seen, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("dev, layers", [(None, 2), (SENTENCES[:400], 2), (SENTENCES, 1)])
def test_none_are_tried_on_one_layer_or_without_enough_dev_words(exported, dev, layers):
    check, contents, *_ = exported(dev, layers)
    assert check is None and "narrowing.onnx" not in contents


def test_agreement_on_spans_is_not_diluted_by_the_words_outside():
    outside = ["O"] * 97
    wanted, found = (
        [{"tags": TaggedColumn(["B-LOC", "O", last, *outside], None)}] for last in ("B-PER", "O")
    )
    assert thinning._agreement(wanted, found, Column("tags", "BIO")) == pytest.approx(2 / 3)
    assert thinning._agreement(wanted, found, Column("tags", None)) == pytest.approx(0.99)
