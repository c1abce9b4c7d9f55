"""What the tests of the callback share."""

import copy

import torch
from allennlp.data.data_loaders import SimpleDataLoader
from allennlp.training import GradientDescentTrainer

from at_allennlp.adversarial.callback import AdversarialCallback
from at_allennlp.adversarial.edits import TextEdit

CPU = torch.device("cpu")


def one_epoch(model, instances, settings, device=CPU, batch_size=100, accumulate=1, prepare=None):
    """The change in each weight from an epoch of SGD at rate 1. No settings: no callback."""
    model = copy.deepcopy(model).to(device)
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    trainer = GradientDescentTrainer(
        model,
        torch.optim.SGD(model.parameters(), lr=1.0),
        SimpleDataLoader(list(instances), batch_size, vocab=model.vocab),
        num_epochs=1,
        cuda_device=device,
        callbacks=[] if settings is None else [AdversarialCallback(None, **settings)],
        num_gradient_accumulation_steps=accumulate,
        enable_default_callbacks=False,
        run_confidence_checks=False,
    )
    if prepare:
        prepare(trainer)
    trainer.train()
    trained = ((name, weight) for name, weight in model.named_parameters() if weight.requires_grad)
    return {name: (weight.detach() - before[name]).cpu() for name, weight in trained}


def assert_close(actual, expected, tolerance=5e-5):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


class Shout(TextEdit):
    """Changes the length of the word `quiet`, and hides the first word."""

    def apply(self, draft):
        draft.respell_all(lambda word: "LOUD" if word == "quiet" else word)
        draft.hidden.add(0)
