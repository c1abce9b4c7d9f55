"""The CRFs against AllenNLP's own, and against every path."""

import itertools
import random

import numpy
import pytest
import torch

from at_allennlp.decoding.chains import best_path
from at_allennlp.modules.heads.decoders import Decoder, TagDistribution
from at_allennlp.words.packing import Packing


def compare_with_stock(lengths, tags, device, scale=1.0, ends=True):
    stock = Decoder.by_name("crf")(tags, None, ends).double()
    fast = Decoder.by_name("fast_crf")(tags, None, ends)
    fast.crf.transitions.data *= min(scale, 50)
    stock.load_state_dict(fast.state_dict())
    packing = Packing(lengths)
    scores = scale * torch.randn(packing.size, tags)
    allowed = numpy.eye(tags, dtype=bool)[torch.randint(tags, [packing.size]).numpy()]
    results = []
    for decoder in (stock, fast.to(device)):
        inputs = scores.to(decoder.crf.transitions).requires_grad_()
        losses = decoder.negative_log_likelihood(inputs, packing, allowed)
        leaves = [inputs, *(each for each in decoder.parameters() if each.requires_grad)]
        slopes = torch.autograd.grad(losses.sum(), leaves, allow_unused=True)
        results.append([losses, *(0 * x if g is None else g for g, x in zip(slopes, leaves))])
    for expected, actual in zip(*results, strict=True):
        torch.testing.assert_close(actual.cpu().double(), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes(seed, device):
    draw = random.Random(seed)
    lengths = [draw.randint(1, 12) for _ in range(draw.randint(2, 6))]
    compare_with_stock(lengths, draw.randint(1, 20), device, ends=seed % 3 > 0)


@pytest.mark.parametrize(
    "lengths, tags, scale", [([1, 1], 4, 1), ([500, 2], 5, 1), ([6, 3], 300, 1), ([9, 4], 6, 1e4)]
)
def test_extremes(lengths, tags, scale, device):
    compare_with_stock(lengths, tags, device, scale)


def test_an_empty_sentence_is_refused():
    with pytest.raises(ValueError, match="a word in every sentence"):
        Decoder.by_name("fast_crf")(2).log_partition(torch.zeros(1, 2), Packing([1, 0]))


def every_path(decoder, scores):
    """All paths, and their log probabilities by brute force."""
    length, tags = scores.shape
    paths = list(itertools.product(range(tags), repeat=length))
    totals = []
    for path in paths:
        total = sum(scores[place, tag].double() for place, tag in enumerate(path))
        if hasattr(decoder, "crf"):
            total = total + decoder.crf.start_transitions[path[0]]
            total = total + decoder.crf.end_transitions[path[-1]]
            total = total + sum(decoder.crf.transitions[pair] for pair in itertools.pairwise(path))
        totals.append(total)
    return paths, torch.stack(totals).log_softmax(0)


@pytest.mark.parametrize("name", ["fast_crf", "crf", "softmax"])
def test_partly_known_tags_equal_enumeration(name, device):
    decoder, packing = Decoder.by_name(name)(3).to(device), Packing([4, 1, 2])
    scores = torch.randn(7, 3).to(device)
    allowed = numpy.eye(3, dtype=bool)[[0, 2, 1, 1, 2, 0, 0]]
    allowed[[1, 5, 6]] = True
    losses = decoder.negative_log_likelihood(scores, packing, allowed)
    for index, (start, stop) in enumerate(itertools.pairwise(packing.bounds)):
        paths, log_probabilities = every_path(decoder, scores[start:stop])
        agrees = [allowed[range(start, stop), path].all().item() for path in paths]
        expected = -log_probabilities[agrees].logsumexp(0)
        assert losses[index].item() == pytest.approx(expected.item(), abs=1e-5)
    assert losses[2] == 0


@pytest.mark.parametrize("name", ["fast_crf", "crf", "softmax"])
def test_decoding_finds_the_best_permitted_path(name, device):
    constraints = [(i, j) for i in range(5) for j in range(5) if i != j and (i, j) != (3, 0)]
    decoder = Decoder.by_name(name)(3, constraints).to(device)
    for _ in range(5):
        scores = 3 * torch.randn(4, 3).to(device)
        permitted = [
            (value.item(), list(path))
            for path, value in zip(*every_path(decoder, scores))
            if set(itertools.pairwise((3, *path, 4))) <= set(constraints)
        ]
        chain = decoder.decoding_chain().arrays()
        assert best_path(scores.cpu().numpy(), Packing([4]), chain).tolist() == max(permitted)[1]


@pytest.mark.parametrize("name", ["fast_crf", "crf", "softmax"])
def test_divergence_and_its_gradient_equal_enumeration(name, device):
    decoder, packing = Decoder.by_name(name)(3).to(device), Packing([3, 2])
    clean, moved = torch.randn(5, 3).to(device), torch.randn(5, 3).to(device).requires_grad_()
    expected = 0
    for part in (slice(0, 3), slice(3, 5)):
        log_p, log_q = (every_path(decoder, scores[part])[1] for scores in (clean, moved))
        expected = expected + (log_p.exp().detach() * (log_p.detach() - log_q)).sum() / 2
    first, second = (TagDistribution(decoder, scores, packing) for scores in (clean, moved))
    actual = first.divergence_to(second)
    assert actual.item() == pytest.approx(expected.item(), abs=1e-5)
    leaves = [moved, *(p for p in decoder.parameters() if p.requires_grad)]
    torch.testing.assert_close(*(torch.autograd.grad(x, leaves) for x in (actual, expected)))
