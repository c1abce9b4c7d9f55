from allennlp.data.data_loaders import SimpleDataLoader

from at_allennlp.adversarial.lookahead import Lookahead


def test_it_sees_the_next_batch_and_never_the_next_epochs():
    batches = Lookahead(["a", "b", "c"])
    for _ in range(2):
        assert [(each, batches.upcoming) for each in batches] == [
            ("a", "b"),
            ("b", "c"),
            ("c", None),
        ]


def test_a_callback_can_still_change_the_trainers_loader(tiny):
    model, instances = tiny()
    batches = Lookahead(SimpleDataLoader(instances, 100, vocab=model.vocab))
    batches.batch_size = 1
    assert batches.batch_size == 1
    assert len(batches) == len(list(batches)) == len(instances) > 1
