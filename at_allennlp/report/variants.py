"""Sorting one data set's runs into variants, naming them, and finding each one's baseline."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from at_allennlp.report.runs import Run

Settings = dict[str, str]  # A config, flattened to dotted keys and values as text.

_ADVERSARY = "adversary."
# Which data a run reads, its seeds and where it runs make no difference to its variant.
_IGNORED = {
    *("corpus", "train_data_path", "validation_data_path", "test_data_path"),
    *("train_share", "split_seed", "fold", "random_seed", "numpy_seed", "pytorch_seed"),
    *("evaluate_on_test", "include_in_archive", "trainer.cuda_device", "trainer.checkpointer"),
}


@dataclass(eq=False)
class Variant:
    """The runs of one data set that differ only in seed and fold."""

    name: str
    label: str  # The name, before any suffix that tells it from others with that label.
    settings: Settings
    runs: list[Run] = field(default_factory=list)
    baseline: "Variant | None" = None
    # One for each seed: its run, or under cross-validation its run of every fold.
    replicates: list[list[Run]] = field(default_factory=list)

    @property
    def adversarial(self) -> bool:
        return f"{_ADVERSARY}type" in self.settings

    @property
    def recipe(self) -> Settings:
        """Every setting but the adversary's."""
        return {k: v for k, v in self.settings.items() if not k.startswith(_ADVERSARY)}

    @property
    def is_papers_method(self) -> bool:
        """Whether all that it adds to its baseline is the paper's adversary, with any edits."""
        return (
            self.adversarial
            and self.baseline is not None
            and self.baseline.settings == self.recipe
            and self.settings.get(f"{_ADVERSARY}perturbation.type", "gradient") == "gradient"
            and f"{_ADVERSARY}embeddings" not in self.settings
        )


def group_variants(runs: Sequence[Run], baseline: str | None) -> list[Variant]:
    """Baselines come first. `baseline` names the one variant to compare all others with."""
    found: dict[tuple[str, str], Variant] = {}
    for run in runs:
        settings = _settings(run)
        kind = "adversarial" if f"{_ADVERSARY}type" in settings else "baseline"
        label = run.labels.get("variant", kind)
        key = label, json.dumps(settings, sort_keys=True)
        found.setdefault(key, Variant(label, label, settings)).runs.append(run)
    variants = list(found.values())
    _name(variants)
    for variant in variants:
        if baseline is not None:
            candidates = [v for v in variants if v.name == baseline]
        else:
            wanted = variant.runs[0].labels.get("baseline", "baseline")
            candidates = [v for v in variants if v.label == wanted]
            if variant in candidates:  # An ablated baseline is compared with the whole one.
                candidates = [v for v in candidates if v.name == wanted]
        if candidates and variant not in candidates:
            variant.baseline = min(
                candidates, key=lambda other: len(_differing([other.recipe, variant.recipe]))
            )
    return sorted(variants, key=lambda v: (v.baseline is not None, not v.is_papers_method))


def _settings(run: Run) -> Settings:
    trainer = dict(run.config.get("trainer", {}))
    callbacks = trainer.pop("callbacks", None) or []
    adversaries = [c for c in callbacks if isinstance(c, dict) and c.get("type") == "adversarial"]
    trainer["callbacks"] = [c for c in callbacks if c not in adversaries] or None
    config = {**run.config, "trainer": trainer}
    if adversaries:
        # Each fold of a study may have chosen its own alpha.
        config["adversary"] = {k: v for k, v in adversaries[0].items() if k not in run.tuned}
    return _flatten(config, "")


def _flatten(config: dict[str, Any], prefix: str) -> Settings:
    flat = {}
    for name, value in config.items():
        key = prefix + name
        if key in _IGNORED or value is None:
            continue
        if isinstance(value, dict) and value.keys() == {"small", "large"}:  # one setting, by size
            flat[key] = "{small}/{large}".format(**value)
        elif isinstance(value, dict):
            flat.update(_flatten(value, key + "."))
        elif isinstance(value, float) and value.is_integer():
            flat[key] = str(int(value))
        else:
            flat[key] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return flat


def _differing(all_settings: Sequence[Settings]) -> list[str]:
    keys = sorted({key for settings in all_settings for key in settings})
    return [key for key in keys if len({settings.get(key) for settings in all_settings}) > 1]


def _name(variants: list[Variant]) -> None:
    """Add to each label, where it is not a study's own and unique, what sets the variant apart."""
    uses = Counter(json.dumps(v.recipe, sort_keys=True) for v in variants)
    usual = json.loads(max(uses, key=lambda text: (uses[text], len(json.loads(text)))))
    for variant in variants:
        namesakes = [other for other in variants if other.label == variant.label]
        if variant.runs[0].labels and len(namesakes) == 1:
            continue
        own = _differing([other.settings for other in namesakes])
        keys = [key for key in own if key.startswith(_ADVERSARY) and key in variant.settings]
        keys += _differing([usual, variant.recipe])
        if parts := list(dict.fromkeys(_describe(key, variant.settings, usual) for key in keys)):
            variant.name = f"{variant.label} ({', '.join(parts)})"


def _describe(key: str, settings: Settings, usual: Settings) -> str:
    """`name=value`; or for a whole part that only one side has, `no part` or `with part`."""
    short = key.removeprefix(_ADVERSARY).removeprefix("model.").removeprefix("trainer.")
    if key in settings and (key in usual or key.startswith(_ADVERSARY)):
        return f"{short.removesuffix('.type')}={settings[key]}"
    lacking = usual if key in settings else settings
    while "." in short and not any(k.startswith(key.rpartition(".")[0] + ".") for k in lacking):
        key, short = key.rpartition(".")[0], short.rpartition(".")[0]
    if lacking is settings:
        return f"no {short}"
    return f"{short}={settings[key]}" if key in settings else f"with {short}"
