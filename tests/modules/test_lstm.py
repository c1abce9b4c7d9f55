"""The tuned encoders against AllenNLP's own."""

import random
import threading

import numpy
import pytest
import torch
from allennlp.modules import Embedding
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.modules.seq2vec_encoders import CnnEncoder, LstmSeq2VecEncoder
from allennlp.modules.token_embedders import TokenCharactersEncoder

from at_allennlp.kernels import arrays, jobs, panels
from at_allennlp.kernels import lstm as kernels
from at_allennlp.kernels.panels import BFLOAT16_IS_FASTER
from at_allennlp.kernels.second_core import OfferedCall
from at_allennlp.modules import compiled
from at_allennlp.modules.deferred import DeferredGradients
from at_allennlp.modules.dropout import FastDropout
from at_allennlp.modules.lstm import FastLstmEncoder, FastTokenCharactersEncoder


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
        [draw.randint(1, 9)] + [draw.randint(0, 12) for _ in range(draw.choice([0, 3, 9, 60]))],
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


def test_two_threads_give_the_results_of_one(monkeypatch):
    encoder, results = FastLstmEncoder(5, 7, bidirectional=True), []
    inputs, mask = torch.randn(4, 6, 5, requires_grad=True), torch.ones(4, 6, dtype=torch.bool)
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        assert compiled.uses_second_core() == (threads == 2)
        outputs = encoder(inputs, mask)
        results.append([outputs, *torch.autograd.grad(outputs.sum(), [*encoder.parameters()])])
    assert all(map(torch.equal, *results))


def test_cores_that_share_a_direction_give_the_results_of_one(monkeypatch):
    encoder = FastLstmEncoder(40, 64)  # With one direction, the second core is free to join in.
    inputs, results = torch.randn(200, 30, 40, requires_grad=True), []
    for threads in (1, 2, 2, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        OfferedCall(arrays.describe_sum_of_squares, (numpy.ones(1, numpy.float32),)).result(0.0)
        results.append(outputs_and_gradients(encoder, inputs))
    assert all(all(map(torch.equal, results[0], each)) for each in results[1:])


def test_an_idle_core_takes_part_of_a_product_and_its_slot_is_freed():
    board = numpy.full(1, jobs.IDLE), numpy.zeros((1, jobs.SLOT_WORDS), numpy.int64)
    left, right = numpy.random.default_rng(0).random((2, 1000, 1000), numpy.float32)
    out, packed, slots_taken = numpy.zeros_like(left), panels.pack(right), []
    expected, are_right = left @ right, []

    def join_in():
        while not is_done.is_set():
            slots_taken.append(board[0][0] != jobs.IDLE)
            jobs.serve(*board, 1)

    jobs.serve(*board, 0)
    is_done, helper = threading.Event(), threading.Thread(target=join_in)
    helper.start()
    for _ in range(10):
        out.fill(0)
        panels.multiply_shared(board, left, packed, out)
        are_right.append(numpy.allclose(out, expected, rtol=1e-4))
    is_done.set()
    helper.join()
    assert all(are_right) and any(slots_taken) and board[0][0] == jobs.IDLE


def test_the_kernels_take_the_first_releases_arguments():
    lstm, inputs = torch.nn.LSTM(3, 4), torch.randn(5, 3, requires_grad=True)
    expected = lstm(inputs[:, None])[0][:, 0]
    slopes = torch.autograd.grad(expected.sum(), [inputs, *lstm.all_weights[0][:3]])
    rows, *weights, bias, other_bias = map(compiled.as_array, [inputs, *lstm.all_weights[0]])
    places, outputs = numpy.arange(5), numpy.zeros((5, 4), numpy.float32)
    walk = numpy.array([0]), numpy.array([5]), False, places
    trace = kernels.forward(rows, places, *weights, bias + other_bias, *walk, outputs, True)
    found = kernels.backward(rows, *weights, *walk, numpy.ones_like(outputs), *trace)
    torch.testing.assert_close(list(map(torch.from_numpy, [outputs, *found])), [expected, *slopes])


def outputs_and_gradients(encoder, inputs):
    outputs = encoder(inputs, torch.ones(inputs.shape[:2], dtype=torch.bool))
    return [outputs, *torch.autograd.grad(outputs.sin().sum(), [inputs, *encoder.parameters()])]


@pytest.mark.skipif(not BFLOAT16_IS_FASTER, reason="this CPU keeps to float32")
@pytest.mark.parametrize(
    "width, size, sentences", [(1, 1, 1), (7, 9, 3), (40, 33, 59), (64, 16, 8)]
)
def test_bfloat16_only_rounds_and_only_in_training(width, size, sentences, monkeypatch):
    encoder = FastLstmEncoder(width, size, num_layers=2, bidirectional=True)
    inputs = torch.randn(sentences, 5, width, requires_grad=True)
    exact = outputs_and_gradients(encoder, inputs)
    with compiled.bfloat16_where_faster():
        rounded = outputs_and_gradients(encoder, inputs)
        with torch.no_grad():
            assert torch.equal(encoder(inputs, torch.ones(sentences, 5).bool()), exact[0])
    for expected, actual in zip(exact, rounded, strict=True):
        assert 0 < (actual - expected).norm() < 0.02 * (expected.norm() + 0.01)
    monkeypatch.setenv(compiled.FULL_PRECISION, "1")
    with compiled.bfloat16_where_faster():
        assert all(map(torch.equal, outputs_and_gradients(encoder, inputs), exact))


@pytest.mark.parametrize("layers", [1, 20])  # 20 offer more jobs than the second core can hold
def test_deferred_gradients_are_autograds_on_one_thread_or_two(layers, monkeypatch):
    encoder = FastLstmEncoder(5, 7, num_layers=layers, bidirectional=True)
    encoder._module.bias_ih_l0.requires_grad = layers == 1
    trained = [weight for weight in encoder.parameters() if weight.requires_grad]
    inputs, mask = torch.randn(3, 50, 6, 5), torch.ones(50, 6, dtype=torch.bool)
    expected = torch.autograd.grad(sum(encoder(x, mask).sum() for x in inputs), trained)
    results = []
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        for weight in trained:
            weight.grad = None
        with DeferredGradients() as gradients:
            gradients.backward(encoder(inputs[0], mask).sum())
            assert trained[-1].grad is None
            gradients.backward(encoder(inputs[1], mask).sum())
            encoder(inputs[2], mask).sum().backward()
        results.append([weight.grad for weight in trained])
    assert all(map(torch.equal, *results))
    torch.testing.assert_close(results[0], list(expected), atol=1e-3, rtol=1e-4)
    assert layers == 1 or encoder._module.bias_ih_l0.grad is None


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


def test_dropout_gives_the_gradient_the_same_mask():
    inputs = torch.randn(30, 7).T.requires_grad_()
    outputs = FastDropout(0.5)(inputs)
    weights = torch.randn(7, 30)
    (gradient,) = torch.autograd.grad((outputs * weights).sum(), inputs)
    torch.testing.assert_close(gradient, weights * outputs.detach() / inputs.detach())
    assert 60 < (gradient == 0).sum() < 150


def test_work_on_a_weights_gradient_breaks_off_for_an_urgent_call():
    states = numpy.array([jobs.URGENT, jobs.UNHURRIED])
    slots, values = numpy.zeros((2, jobs.SLOT_WORDS), numpy.int64), numpy.ones(3, numpy.float32)
    for slot in slots:
        arrays.describe_sum_of_squares(slot, (values,))
    ones, totals = numpy.ones((4, 4), numpy.float32), numpy.zeros((2, 4, 4), numpy.float32)
    panels.add_transposed_product(ones, ones, ones, *totals, (states, slots))
    assert (totals == 4).all()
    assert states[0] != jobs.URGENT and states[1] == jobs.UNHURRIED
    assert jobs.finish(states, slots, 0, jobs.URGENT, 0.0) == 3
