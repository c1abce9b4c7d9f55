from allennlp.data.data_loaders import SimpleDataLoader

from at_allennlp.adversarial.lookahead import Lookahead


def test_it_sees_the_next_batch_and_never_the_next_epochs():
    batches = Lookahead(["a", "b", "c"])
    for _ in range(2):
        assert [(each, batches.upcoming()) for each in batches] == [
            ("a", "b"),
            ("b", "c"),
            ("c", None),
        ]


def test_the_next_batch_is_made_only_when_asked_for_and_only_once():
    loader = iter("abcd")
    batches = Lookahead(loader)
    epoch = iter(batches)
    assert (next(epoch), next(loader)) == ("a", "b")
    assert batches.upcoming() == batches.upcoming() == "c"
    assert list(epoch) == ["c", "d"]


def test_a_callback_can_still_change_the_trainers_loader(tiny):
    model, instances = tiny()
    batches = Lookahead(SimpleDataLoader(instances, 100, vocab=model.vocab))
    batches.batch_size = 1
    assert batches.batch_size == 1
    assert len(batches) == len(list(batches)) == len(instances) > 1
