"""The tuned encoders against AllenNLP's own."""

import random
import threading

import pytest
import torch
from allennlp.modules import Embedding
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import CnnEncoder, LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.modules.lstm import (
    FastDropout,
    FastLstmEncoder,
    FastTokenCharactersEncoder,
    a_core_for_each_direction,
)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    """These tests compare gradients exactly."""
    monkeypatch.setenv("AT_ALLENNLP_FLOAT32", "1")


def assert_same(stock, fast, *inputs, tolerance=2e-4):
    fast.load_state_dict(stock.state_dict())
    results = []
    for module in (stock, fast):
        outputs = module(*inputs)
        weights = torch.linspace(-1, 1, outputs.numel()).view(outputs.shape).to(outputs)
        leaves = [*module.parameters(), *(x for x in inputs if x.requires_grad)]
        results.append([outputs, *torch.autograd.grad((outputs * weights).sum(), leaves)])
    for expected, actual in zip(*results, strict=True):
        slack = tolerance * max(1.0, expected.abs().max().item())
        torch.testing.assert_close(actual, expected, atol=slack, rtol=0)
    with torch.no_grad():
        torch.testing.assert_close(fast(*inputs), results[1][0])


def compare_encoders(lengths, device, scale=1.0, **settings):
    stock, fast = (kind(**settings).to(device) for kind in (LstmSeq2SeqEncoder, FastLstmEncoder))
    mask = torch.arange(max(lengths) + 1) < torch.tensor(lengths).unsqueeze(1)
    inputs = (scale * torch.randn(*mask.shape, settings["input_size"])).to(device)
    assert_same(stock, fast, inputs.requires_grad_(), mask.to(device))


@pytest.mark.parametrize("seed", range(20))
def test_random_shapes(seed, device):
    draw = random.Random(seed)
    compare_encoders(
        [draw.randint(1, 9)] + [draw.randint(0, 12) for _ in range(draw.choice([0, 3, 9, 200]))],
        device,
        input_size=draw.randint(1, 40),
        hidden_size=draw.randint(1, 70),
        num_layers=draw.choice([1, 1, 2]),
        bidirectional=draw.random() < 0.7,
        bias=draw.random() < 0.8,
    )


@pytest.mark.parametrize("lengths, scale", [([1], 1), ([500, 1], 1), ([7, 3], 1e4)])
def test_extremes(lengths, scale, device):
    compare_encoders(lengths, device, scale, input_size=8, hidden_size=9, bidirectional=True)


def outputs_and_gradients(encoder, inputs):
    outputs = encoder(inputs, torch.ones(inputs.shape[:2], dtype=torch.bool))
    return [outputs, *torch.autograd.grad(outputs.sin().sum(), [inputs, *encoder.parameters()])]


@pytest.mark.skipif(
    not getattr(torch.cpu, "_is_avx512_bf16_supported", bool)(), reason="this CPU keeps to float32"
)
@pytest.mark.parametrize("width, size, sentences", [(7, 9, 3), (40, 33, 59)])
def test_bfloat16_only_rounds_and_only_in_training(width, size, sentences, monkeypatch):
    torch.manual_seed(0)
    encoder = FastLstmEncoder(width, size, num_layers=2, bidirectional=True)
    inputs = torch.randn(sentences, 5, width, requires_grad=True)
    exact = outputs_and_gradients(encoder, inputs)
    monkeypatch.delenv("AT_ALLENNLP_FLOAT32")
    for expected, actual in zip(exact, outputs_and_gradients(encoder, inputs), strict=True):
        assert 0 < (actual - expected).norm() < 0.02 * (expected.norm() + 0.01)
    assert all(map(torch.equal, outputs_and_gradients(encoder.eval(), inputs), exact))


def test_two_cores_give_the_results_of_one_and_torch_gets_its_threads_back():
    encoder = FastLstmEncoder(5, 7, num_layers=2, bidirectional=True)
    inputs, results = torch.randn(4, 6, 5, requires_grad=True), []
    before = torch.get_num_threads()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        running = threading.active_count()
        with a_core_for_each_direction():
            results.append(outputs_and_gradients(encoder, inputs))
            assert threading.active_count() == running + threads - 1
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


def test_a_nan_is_not_hidden():
    inputs = torch.full((1, 2, 3), torch.nan)
    assert FastLstmEncoder(3, 4)(inputs, torch.ones(1, 2, dtype=torch.bool)).isnan().all()


@pytest.mark.parametrize(
    "make_encoder",
    [
        lambda: LstmSeq2VecEncoder(5, 7, bidirectional=True),
        lambda: LstmSeq2VecEncoder(5, 7, num_layers=2),
        lambda: LstmSeq2VecEncoder(5, 7, bidirectional=True, num_layers=2, bias=False),
        lambda: CnnEncoder(5, 4, (1,)),
    ],
)
def test_character_encoder(make_encoder, device):
    stock, fast = (
        kind(Embedding(5, 11), make_encoder()).to(device)
        for kind in (TokenCharactersEncoder, FastTokenCharactersEncoder)
    )
    lengths = torch.randint(0, 9, (4, 12, 1))  # 0 is a padding word
    assert_same(
        stock, fast, (torch.randint(1, 11, (4, 12, 9)) * (torch.arange(9) < lengths)).to(device)
    )


def test_dropout_is_unbiased_independent_and_repeatable():
    dropout, ones = FastDropout(0.3), torch.ones(200_000)
    torch.manual_seed(0)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.005)
    for other in (second, first.roll(1), first.roll(300)):
        assert abs(torch.corrcoef(torch.stack([first, other]))[0, 1]) < 0.01
    torch.manual_seed(0)
    assert torch.equal(dropout(ones), first)
    assert torch.equal(dropout.eval()(ones), ones)
