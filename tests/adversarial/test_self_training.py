"""Learning from plain text."""

import itertools
import json
import tracemalloc

import pytest
import torch
from allennlp.data import allennlp_collate
from allennlp.training.moving_average import MovingAverage
from updates import Shout, assert_close, one_epoch

from at_allennlp.data import plain_text
from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.plain_text import PlainText
from at_allennlp.data.readers import ColumnReader
from at_allennlp.errors import InputError
from at_allennlp.training.distillation import add_self_training

WORDS = ["The", "quiet", "mice"]


def text_of(path, format=None, **reader):
    return PlainText(str(path), format, ColumnReader(**reader), seed=1)


class Halved(MovingAverage):
    """An average that differs from the weights."""

    def __init__(self, model):
        super().__init__(model.named_parameters())
        for shadow in self._shadows.values():
            shadow.mul_(0.5)

    def apply(self, num_updates=None):
        pass


def every_paths_log_probability(model, batch):
    scores, crf = model.heads.first(model.encode(batch), batch), model.heads.first.decoder.crf
    paths = torch.tensor(list(itertools.product(range(scores.size(1)), repeat=len(scores))))
    totals = scores.T.gather(0, paths).sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    ends = crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]
    return (totals + ends).log_softmax(0)


@pytest.mark.parametrize("mixed, tolerance", [(False, 5e-5), (True, 0.02)])
def test_the_edited_text_learns_the_averaged_models_sharpened_posterior(
    tiny, tmp_path, mixed, tolerance
):
    (tmp_path / "plain.txt").write_text(" ".join(WORDS))
    (model, instances), (teacher, _) = tiny(), tiny()
    for weight in teacher.parameters():
        weight.data.mul_(0.5 if weight.requires_grad else 1)
    target = (4 * every_paths_log_probability(teacher, SentenceBatch([WORDS]))).detach().softmax(0)
    edited = SentenceBatch([["The", "LOUD", "mice"]], hidden=[0])
    loss = model(**allennlp_collate(instances))["loss"]
    loss = loss - (target * every_paths_log_probability(model, edited)).sum()
    names, weights = zip(*(pair for pair in model.named_parameters() if pair[1].requires_grad))
    expected = dict(zip(names, torch.autograd.grad(-loss, weights)))

    def prepare(trainer):
        trainer._use_amp = mixed  # AllenNLP refuses use_amp on a CPU.
        trainer._moving_average = Halved(trainer.model)
        trainer._moving_average._parameters = [
            pair for pair in trainer.model.named_parameters() if pair[1].requires_grad
        ]
        trainer._finalize_best_model_state = trainer._finalize_model = lambda: None
        add_self_training(trainer, text_of(tmp_path / "plain.txt"), ratio=0.1)

    settings = {"gamma": 1, "edits": [Shout(1)]}
    assert_close(one_epoch(model, instances, settings, prepare=prepare), expected, tolerance)


@pytest.mark.parametrize(
    "name, content, settings",
    [
        ("a.txt", "The quiet mice", {}),
        ("a.txt", "The quiet mice\n", {"format": "lines"}),
        ("a.jsonl", json.dumps({"tokens": WORDS}), {}),
        ("a.tsv", "The\nquiet\nmice\n", {"word_column": 2}),
        ("a.tsv", "1\tThe\tD\n2\tquiet\tA\n3\tmice\tN\n", {"word_column": 2}),
        ("a.conllu", "".join(f"{n}\t{w}" + "\t_" * 8 + "\n" for n, w in enumerate(WORDS, 1)), {}),
    ],
)
def test_any_format_gives_its_words(tmp_path, name, content, settings):
    (tmp_path / name).write_text(content)
    assert list(text_of(tmp_path / name, **settings).once()) == [WORDS]
    assert list(text_of(tmp_path, **settings).once()) == [WORDS]


def test_a_missing_or_empty_file_is_named(tmp_path):
    with pytest.raises(InputError, match="a.txt does not exist. Check unlabeled_data_path"):
        text_of(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text("\n")
    with pytest.raises(InputError, match="a.txt has no sentence"):
        text_of(tmp_path / "a.txt")


def test_the_stream_repeats_every_sentence_in_flat_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(plain_text, "_SHUFFLED_SENTENCES", 100)

    def peak(count):
        (tmp_path / "a.txt").write_text("".join(f"{n} {'x' * 500}\n" for n in range(count)))
        stream = text_of(tmp_path / "a.txt", "lines").endless()
        tracemalloc.start()
        total = sum(int(words[0]) for words in itertools.islice(stream, 2 * count))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert total == count * (count - 1)
        return most

    assert peak(12_000) < 1.5 * peak(3_000)


def test_a_huge_sentence_is_cut_up_and_loses_no_word(tmp_path):
    (tmp_path / "a.txt").write_text("w " * 450)
    assert list(map(len, text_of(tmp_path / "a.txt", "lines").once())) == [200, 200, 50]


@pytest.mark.parametrize("config", ["ud_full_at", "ud_baseline", "paper/ud_at", "ud_crf_tagger_at"])
def test_plain_text_changes_what_any_config_learns(train, treebank, tmp_path, config):
    pytest.importorskip("allennlp_models.tagging")
    (tmp_path / "text.txt").write_text("The bapoken gedutikt Mulak. Owls hunt.")
    settings = {"train_data_path": treebank["test_data_path"], "trainer.num_epochs": 1}
    settings["unlabeled_data_path"] = str(tmp_path / "text.txt")
    without, learnt = (
        torch.load(train(config, {**settings, "unlabeled_ratio": ratio}) / "best.th")
        for ratio in (0, 1)
    )
    assert all(weight.isfinite().all() for weight in learnt.values())
    assert any(not torch.equal(without[name], learnt[name]) for name in learnt)


def test_a_resumed_run_goes_on_where_it_was_in_the_text(train, treebank):
    settings = {
        "train_data_path": treebank["test_data_path"],
        "unlabeled_data_path": treebank["train_data_path"],
        "trainer.checkpointer.keep_most_recent_by_count": 2,
    }
    run = train("ud_at", settings)
    expected = torch.load(run / "model_state_e2_b0.th")
    for path in [*run.glob("*_e2_*"), run / "metrics.json", run / "model.tar.gz"]:
        path.unlink()
    train("ud_at", settings, run, recover=True)
    assert_close(dict(torch.load(run / "model_state_e2_b0.th")), dict(expected), 0)
