import pytest
import torch
from allennlp.training.optimizers import DenseSparseAdam

from at_allennlp.training.optimization import FastAdam, FastSgd, InverseTimeDecay, PeriodicAverage


def test_fast_adam_equals_allennlps_on_dense_and_sparse_gradients(device):
    results = []
    for kind in (DenseSparseAdam, FastAdam):
        torch.manual_seed(0)
        table, dense = (torch.randn(9, 4).to(device).requires_grad_() for _ in range(2))
        optimizer = kind([("table", table), ("dense", dense)], lr=0.1)
        for _ in range(6):
            optimizer.zero_grad()
            rows = torch.embedding(table, torch.randint(8, (5,)).to(device), sparse=True)
            (rows @ dense.T).sin().sum().backward()
            optimizer.step()
        results.append([table, dense])
    torch.testing.assert_close(*results)


def test_fast_adam_decays_as_adamw_and_also_the_rows_that_a_batch_lacks(device):
    ours, table = (torch.ones(3, 2).to(device).requires_grad_() for _ in range(2))
    theirs = ours.detach().clone().requires_grad_()
    optimizers = [
        FastAdam([("dense", ours), ("table", table)], lr=0.1, weight_decay=0.5),
        torch.optim.AdamW([theirs], lr=0.1, weight_decay=0.5),
    ]
    for _ in range(4):
        row = torch.embedding(table, torch.tensor([0]).to(device), sparse=True)
        (ours.sin().sum() + theirs.sin().sum() + row.sum()).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(ours, theirs)
    assert table[1:].flatten().tolist() == pytest.approx([0.95**4] * 4)


@pytest.mark.parametrize("limit", [0.5, 100])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_fast_sgd_equals_torchs_after_clipping(limit, dtype, device):
    ours = [torch.randn(shape).to(device, dtype).requires_grad_() for shape in [(3, 4), (5,)]]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    optimizers = FastSgd(list(zip("ab", ours)), 0.1, 0.9, limit), torch.optim.SGD(theirs, 0.1, 0.9)
    for _ in range(5):
        for weights, optimizer in zip((ours, theirs), optimizers):
            optimizer.zero_grad()
            sum(weight.sin().sum() for weight in weights).backward()
            if weights is theirs:
                torch.nn.utils.clip_grad_norm_(weights, limit)
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_the_papers_schedule():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.01)
    schedule, rates = InverseTimeDecay(optimizer, 0.05), []
    for _ in range(3):
        rates.append(optimizer.param_groups[0]["lr"])
        schedule.step()
    assert rates == pytest.approx([0.01, 0.01 / 1.05, 0.01 / 1.1])


def test_the_average_follows_live_weights_also_after_recovery():
    weight = torch.zeros(1)
    earlier = PeriodicAverage([("w", torch.ones(1))])
    average = PeriodicAverage([("w", weight)], share=0.5, every=2)
    average.load_state_dict(earlier.state_dict())
    weight += 9
    average.apply(15)  # not a step on which it looks
    average.apply(16)  # a window of 8 steps, so the new weights count for 2 / 8
    average.assign_average_value()
    assert weight.item() == 3
