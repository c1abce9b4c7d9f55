"""The method, checked through the real trainer against plain autograd."""

import math
import re
from pathlib import Path

import pytest
import torch
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Vocabulary, allennlp_collate
from allennlp.models import Model
from allennlp.modules import ConditionalRandomField
from updates import CPU, assert_close, one_epoch

import at_allennlp.plugin  # noqa: F401
from at_allennlp.adversarial.perturbations import (
    GradientStep,
    Perturbation,
    ProjectedAscent,
    RandomNoise,
    VirtualAdversary,
)
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.data.corpus_size import for_size
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.training.settings import read_config

CONFIGS = Path(__file__).parents[2] / "training_configs"


class Spy(Perturbation):
    """Keeps what another perturbation finds, and the loss there."""

    def __init__(self, inner):
        self.inner, self.needs_shared_dropout = inner, inner.needs_shared_dropout

    def find(self, attack):
        self.taps, self.offsets = attack.ball._taps, self.inner.find(attack)
        return self.offsets

    def loss(self, perturbed, clean):
        loss = self.inner.loss(perturbed, clean)
        self.clean_loss, self.last_loss = clean["loss"].item(), loss.item()
        return loss

    def of_sentence(self, index):
        parts = zip(self.offsets, self.taps)
        return torch.cat([offset[tap.sentences == index].flatten() for offset, tap in parts])


def spy_on(model, instances, perturbation=None, device=CPU, **settings):
    spy = Spy(perturbation or GradientStep())
    one_epoch(model, instances, {"perturbation": spy, **settings}, device)
    return spy


def reference_loss(model, instance, alpha, gamma, perturbed=("words", "characters"), joint=True):
    """One sentence's loss, written from the paper with torch's and AllenNLP's own modules."""
    words, tags = instance["sentences"].words, instance["sentences"].tags
    vocab, counter = model.vocab, model.vocab._retained_counter

    def standardized(table, namespace, entries):
        names = [vocab.get_token_from_index(i, namespace) for i in range(len(table))]
        counts = torch.tensor([[float(counter[namespace].get(name, 0))] for name in names])
        mean = (counts * table).sum(0) / counts.sum()
        variance = (counts * (table - mean) ** 2).sum(0) / counts.sum()
        return ((table - mean) / variance.sqrt())[[names.index(entry) for entry in entries]]

    def loss(word_vectors, *spellings):
        lstm = model.character_encoder._encoder._module._module
        finals = torch.stack([lstm(vectors[None])[1][0].flatten() for vectors in spellings])
        states = model.encoder._module(torch.cat([word_vectors, finals], 1)[None])[0]
        gold = torch.tensor([[vocab.get_token_index(tag, "labels") for tag in tags]])
        crf, scores = model.heads.first.decoder.crf, model.heads.first.projection(states)
        return -ConditionalRandomField.forward(crf, scores, gold)

    characters = model.character_encoder._embedding._module.weight
    inputs = [standardized(model.word_embedding.weight, "words", words)]
    inputs += [standardized(characters, "characters", word) for word in words]
    clean = loss(*inputs)
    slopes = torch.autograd.grad(clean, inputs, retain_graph=True)
    moved = [i for i in range(len(inputs)) if ("characters" if i else "words") in perturbed]
    for group in [moved] if joint else [[i] for i in moved]:
        slope = torch.cat([slopes[i].flatten() for i in group])
        for i in group:
            inputs[i] = inputs[i] + alpha * math.sqrt(len(slope)) * slopes[i] / slope.norm()
    return gamma * clean + (1 - gamma) * loss(*inputs)


def reference_update(model, instances, **settings):
    total = sum(reference_loss(model, instance, **settings) for instance in instances)
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    slopes = torch.autograd.grad(total / len(instances), list(trained.values()))
    return {name: -slope for name, slope in zip(trained, slopes)}


@pytest.mark.parametrize("gamma", [0, 0.3])
@pytest.mark.parametrize("norm", ["joint", "separate"])
@pytest.mark.parametrize("names", [["words", "characters"], ["words"], ["characters"]])
def test_the_update_equals_the_reference(tiny, device, gamma, norm, names):
    model, instances = tiny()
    settings = {"alpha": 0.3, "gamma": gamma}
    assert_close(
        one_epoch(model, instances, {**settings, "norm": norm, "embeddings": names}, device),
        reference_update(model, instances, **settings, perturbed=names, joint=norm == "joint"),
    )


@pytest.mark.parametrize("size", ["small", "large"])
def test_the_shipped_recipe_attacks_the_sum_of_its_heads_losses(size, treebank, tiny_transformer):
    """Sparse table, subword vectors and all; only dropout is off, which no reference can repeat."""
    config = for_size(read_config(CONFIGS / "ud_full_at.jsonnet"), size)
    settings = {key: config["trainer"]["callbacks"][0][key] for key in ("alpha", "gamma", "norm")}
    config["model"] |= {"dropout": 0, "character_dropout": 0, "unknown_smoothing": 0}
    config["model"]["encoder"]["dropout"] = 0
    config["model"]["subword_vectors"]["model_name"] = str(tiny_transformer)
    reader = DatasetReader.from_params(Params(config["dataset_reader"]))
    text = reader.read_text([Path(treebank["test_data_path"])])
    instances = list(reader.read(text))
    vocab, record = Vocabulary.from_instances(instances), ModelRecord(text.columns)
    model = Model.from_params(
        Params(config["model"]), vocab=vocab, record=record, examples=text.sentences
    )
    instances = instances[:3]

    total = 0
    for instance in instances:
        instance.index_fields(vocab)
        batch = allennlp_collate([instance])["sentences"]

        def loss_with(change, batch=batch):
            with model.word_site.register_forward_hook(change):
                with model.character_site.register_forward_hook(change):
                    states = model.encode(batch)
            return sum(head.loss(head(states, batch), batch) for _, head in model.heads)

        inputs = {}
        clean = loss_with(lambda site, _, out, seen=inputs: seen.setdefault(site, out))
        slopes = dict(
            zip(inputs, torch.autograd.grad(clean, list(inputs.values()), retain_graph=True))
        )
        slope = torch.cat([each.flatten() for each in slopes.values()])
        step = settings["alpha"] * math.sqrt(len(slope)) / slope.norm()
        attacked = loss_with(lambda site, _, out, g=slopes, step=step: out + step * g[site])
        total += settings["gamma"] * clean + (1 - settings["gamma"]) * attacked
    names, weights = zip(*(pair for pair in model.named_parameters() if pair[1].requires_grad))
    slopes = torch.autograd.grad(total / len(instances), weights)
    expected = {
        name: -slope.to_dense() if slope.is_sparse else -slope for name, slope in zip(names, slopes)
    }
    assert_close(one_epoch(model, instances, settings), expected, 2e-3)
    assert all(expected[f"heads.{name}.projection.weight"].any() for name in model.heads.names)


def test_accumulation_gives_the_mean_even_in_a_short_last_group(tiny, device):
    model, instances = tiny()
    accumulated = one_epoch(model, instances, {"alpha": 0.3}, device, batch_size=1, accumulate=3)
    assert_close(accumulated, one_epoch(model, instances, {"alpha": 0.3}, device, batch_size=3))


@pytest.mark.parametrize("perturbation", [GradientStep(), ProjectedAscent()])
def test_mixed_precision_gives_the_same_update(tiny, device, perturbation):
    if not hasattr(getattr(torch, "amp", None), "GradScaler"):
        pytest.skip("needs torch 2.3")

    # AllenNLP refuses use_amp on a CPU, so set what it would set.
    def mix_precision(trainer):
        trainer._use_amp, trainer._scaler = True, torch.amp.GradScaler(device.type, init_scale=1024)

    (model, instances), settings = tiny(), {"alpha": 0.3, "perturbation": perturbation}
    mixed = one_epoch(model, instances, settings, device, 2, accumulate=3, prepare=mix_precision)
    assert_close(mixed, one_epoch(model, instances, settings, device, 2, accumulate=3), 0.02)


def test_gamma_1_is_the_baseline_and_so_is_alpha_0_with_shared_dropout(tiny, device):
    model, instances = tiny(dropout=0.5)

    def update(settings):
        torch.manual_seed(3)
        return one_epoch(model, instances, settings, device, batch_size=2)

    assert_close(update({"gamma": 1}), update(None), 1e-5)
    assert_close(update({"alpha": 0, "share_dropout": True}), update(None))
    with pytest.raises(AssertionError):
        assert_close(update({"alpha": 0}), update(None))


@pytest.mark.parametrize("perturbation", [GradientStep(), RandomNoise(), VirtualAdversary()])
def test_each_sentence_moves_by_alpha_times_root_d(tiny, device, perturbation):
    model, instances = tiny(dropout=0.3)
    spy = spy_on(model, instances, perturbation, device, alpha=0.07)
    for index, instance in enumerate(instances):
        words = instance["sentences"].words
        size = 6 * len(words) + 4 * len("".join(words))
        assert spy.of_sentence(index).norm().item() == pytest.approx(0.07 * size**0.5, rel=1e-5)


def test_a_perturbation_ignores_batch_mates_and_raises_the_loss(tiny):
    model, instances = tiny()
    together = spy_on(model, instances)
    for index, instance in enumerate(instances):
        alone = spy_on(model, [instance])
        assert_close(alone.of_sentence(0), together.of_sentence(index), 1e-6)
        assert alone.last_loss > alone.clean_loss


def test_each_occurrence_of_a_word_moves_its_own_way(tiny):
    first, _, second = spy_on(*tiny(["can/V the/D can/N"])).offsets[0]
    assert not torch.allclose(first, second, atol=1e-3)


def test_a_zero_gradient_gives_no_perturbation_and_finite_weights(tiny):
    model, instances = tiny(["la/X la/X la/X", "la/X"])
    assert not any(offset.any() for offset in spy_on(model, instances).offsets)
    assert all(change.isfinite().all() for change in one_epoch(model, instances, {}).values())


def test_noise_is_unrelated_to_the_gradient(tiny):
    model, instances = tiny()
    steepest = spy_on(model, instances).of_sentence(1)
    draws = [spy_on(model, instances, RandomNoise()).of_sentence(1) for _ in range(20)]
    assert abs(torch.cosine_similarity(torch.stack(draws), steepest[None]).mean()) < 0.07


def test_projected_ascent_stays_in_the_ball_and_beats_one_step(tiny, device):
    model, instances = tiny()
    single = spy_on(model, instances, None, device, alpha=1.0)
    several = spy_on(model, instances, ProjectedAscent(8, 0.4), device, alpha=1.0)
    assert several.last_loss > single.last_loss
    for index in range(len(instances)):
        assert several.of_sentence(index).norm() <= single.of_sentence(index).norm() * 1.0001


def test_the_virtual_adversary_needs_no_labels_and_beats_noise(tiny, device):
    class Noise(VirtualAdversary):
        find = RandomNoise.find

    model, instances = tiny(["a/X b/Y c/Z", "Owls/_ hunt/_ at/_ night/_"], dropout=0.3)
    spies = []
    for perturbation in (VirtualAdversary(), Noise()):
        torch.manual_seed(1)
        spies.append(spy_on(model, instances[1:], perturbation, device, alpha=0.5))
    assert spies[0].clean_loss == 0
    assert spies[0].last_loss > 3 * spies[1].last_loss > 0
    # One dropout mask serves both passes, so with no perturbation nothing diverges.
    unmoved = spy_on(model, instances, VirtualAdversary(), device, alpha=0)
    assert unmoved.last_loss == pytest.approx(0, abs=1e-6)


def test_the_manuals_own_perturbation_works(tiny):
    manual = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    spy = spy_on(*tiny(), Perturbation.by_name("sign")(), alpha=0.07)
    assert all(torch.allclose(offset.abs(), torch.tensor(0.07)) for offset in spy.offsets)
    assert spy.last_loss > spy.clean_loss


def test_perturbing_comes_after_standardising_and_before_dropout(tiny):
    model, instances = tiny(dropout=0.5)
    with tapped(find_embeddings(model, None), batch := allennlp_collate(instances)) as taps:
        model(**batch)
    for tap in taps:
        assert tap.vectors.all()
        assert_close(tap.vectors.var(0, unbiased=False), torch.ones(tap.vectors.size(1)))


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"embeddings": ["characters"]}, "has no 'characters'.*words"),
        ({"embeddings": []}, "needs embeddings to perturb"),
        ({"embeddings": ["heads.tags.projection"]}, "cannot perturb 'heads.tags.projection'"),
        ({"embeddings": ["heads.tags.decoder.crf"]}, "nothing to perturb"),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"norm": "both"}, "norm is 'both'"),
        ({"perturbation": VirtualAdversary(), "share_dropout": False}, "needs share_dropout"),
    ],
)
def test_bad_settings(tiny, settings, message):
    with pytest.raises(ConfigurationError, match=message):
        one_epoch(*tiny(character_encoder=None), settings)
