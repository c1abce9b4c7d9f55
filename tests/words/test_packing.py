import random

import pytest

from at_allennlp.words.packing import Packing


@pytest.mark.parametrize("seed", range(5))
def test_groups_hold_each_sequence_once_and_keep_within_their_size(seed):
    draw = random.Random(seed)
    packing = Packing([int(draw.expovariate(1 / 8)) for _ in range(900)] + [700])
    groups = list(packing.groups(500, step_cost=20))
    assert [index for group in groups for index in group] == packing.longest_first.tolist()
    assert groups[0].tolist() == [900]
    assert all(len(group) * packing.lengths[group].max() <= 500 for group in groups[1:])


@pytest.mark.parametrize(
    "lengths, sizes",
    [([30, 12] + [5] * 90, [2, 90]), ([30, 12] + [5] * 10, [12]), ([6] * 20 + [5] * 90, [110])],
)
def test_short_sequences_join_a_long_one_only_if_the_padding_is_small(lengths, sizes):
    assert list(map(len, Packing(lengths).groups(3000, step_cost=20))) == sizes
    assert len(list(Packing(lengths).groups(3000))) == 1
