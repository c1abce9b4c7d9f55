"""Grouping runs into data sets, by the sentences they are scored on, and those into variants.

Runs are paired only within a data set.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from at_allennlp.errors import InputError
from at_allennlp.report.runs import Run, Text

Settings = dict[str, str]  # A config, flattened to dotted keys and values as text.

_ADVERSARY = "adversary."
# Which data a run reads, its seeds and where it runs make no difference to its variant.
_IGNORED = {
    *("corpus", "train_data_path", "validation_data_path", "test_data_path"),
    *("train_share", "split_seed", "fold", "random_seed", "numpy_seed", "pytorch_seed"),
    *("evaluate_on_test", "include_in_archive", "trainer.cuda_device", "trainer.checkpointer"),
}
# The paper's six resource-poor languages are those with fewer training words than this.
POOR_BELOW_WORDS = 60_000

# The scores of Yasunaga, Kasai and Radev (2018), as (baseline, adversarial).
PUBLISHED_UD = {
    "bg": (98.34, 98.53), "cs": (98.70, 98.81), "da": (96.63, 96.74), "de": (94.29, 94.35),
    "en": (95.72, 95.82), "es": (96.26, 96.44), "eu": (94.55, 94.71), "fa": (97.38, 97.51),
    "fi": (94.54, 95.40), "fr": (96.48, 96.63), "he": (97.34, 97.43), "hi": (97.12, 97.21),
    "hr": (96.12, 96.32), "id": (93.95, 94.03), "it": (98.04, 98.08), "nl": (92.64, 93.09),
    "no": (97.88, 98.08), "pl": (97.34, 97.57), "pt": (97.94, 98.07), "sl": (97.81, 98.11),
    "sv": (96.39, 96.70),
    "el": (98.18, 98.24), "et": (90.79, 91.32), "ga": (90.66, 91.11), "hu": (93.39, 94.02),
    "ro": (91.24, 91.46), "ta": (82.91, 83.16),
}  # fmt: skip

# These corpora name no release, so the size of the standard test set stands in for one.
_PUBLISHED_BY_TEST_SIZE = {
    ("ptb", "accuracy", 5462): (97.54, 97.58),
    ("conll2000", "f1", 2012): (95.18, 95.25),
    ("conll2003", "f1", 3453): (91.22, 91.56),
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
    _name_apart(variants)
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


def _name_apart(variants: list[Variant]) -> None:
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


@dataclass(eq=False)
class Dataset:
    """The runs that are scored on the same sentences, by variant."""

    name: str
    variants: list[Variant]
    unselected: list[Run]  # They lost a sweep on dev, and are never scored on test.

    @property
    def parts(self) -> list[Run]:
        """A run of each fold, or the one run: what is needed to read the data."""
        return self.variants[0].replicates[0]

    @property
    def corpus(self) -> str:
        return _corpus(self.parts[0])

    @property
    def metric(self) -> str:
        return self.parts[0].metric

    @property
    def spans(self) -> bool:
        return self.metric == "f1"

    @property
    def train_share(self) -> float:
        return self.parts[0].data["train_share"]

    @property
    def scored_on(self) -> str:
        run = self.parts[0]
        return "dev" if run.split != "test" else "test" if run.fold is None else "folds"

    @cached_property
    def texts(self) -> list[Text]:
        return [run.text(run.split) for run in self.parts]

    @cached_property
    def text(self) -> Text:
        """The scored sentences, all folds together."""
        return Text(*([s for part in column for s in part] for column in zip(*self.texts)))

    @cached_property
    def training_words(self) -> int:
        tags = self.parts[0].text("train").tags
        return sum(tag is not None for sentence in tags for tag in sentence)

    @property
    def resources(self) -> str:
        return "poor" if self.training_words < POOR_BELOW_WORDS else "rich"

    def published(self, variant: Variant) -> float | None:
        run = variant.runs[0]
        column = str(run.config["dataset_reader"].get("tag_column")).lower()
        is_papers_column = run.column in (None, "upos") and column not in ("xpos", "5")
        if self.scored_on != "test" or self.train_share != 1 or not is_papers_column:
            return None
        collection, _, language = run.data["name"].partition("/")
        pair = _PUBLISHED_BY_TEST_SIZE.get((run.data["name"], self.metric, len(self.text.words)))
        if (collection, run.data["release"], self.metric) == ("ud-1.2", "1.2", "accuracy"):
            pair = PUBLISHED_UD.get(language)
        if pair and variant.is_papers_method:
            return pair[1]
        return pair[0] if pair and not (variant.adversarial or variant.baseline) else None


def group_datasets(runs: Sequence[Run], baseline: str | None, notes: list[str]) -> list[Dataset]:
    groups = map_reduce(runs, _identity)
    datasets = []
    uses: Counter[str] = Counter()
    for group in sorted(groups.values(), key=lambda g: (_corpus(g[0]), -g[0].data["train_share"])):
        for members in _pairable(group):
            name = _name(members[0])
            uses[name] += 1
            if uses[name] > 1:
                notes.append(
                    f"{name} and {name} #{uses[name]} are not compared: their training or test "
                    f"sentences differ (the second has the run {members[0].name})."
                )
                name += f" #{uses[name]}"
            variants = group_variants([run for run in members if run.selected], baseline)
            _form_replicates(name, variants, notes)
            datasets.append(Dataset(name, variants, [run for run in members if not run.selected]))
    if not datasets:
        raise InputError(
            "None of these runs was selected by its study's sweep, so none may be scored on "
            "test. Name the study's whole folder."
        )
    names = dict.fromkeys(variant.name for dataset in datasets for variant in dataset.variants)
    if baseline is not None and baseline not in names:
        raise InputError(
            f"No variant is called {baseline!r}. Give --baseline one of: "
            f"{', '.join(map(repr, names))}."
        )
    return datasets


def _corpus(run: Run) -> str:
    name = run.data["name"]
    if name == "train":  # as in wnut17/train.conll, where the folder is what names the corpus
        name = Path(run.data["files"]["train"][0]["path"]).parent.name
    return run.labels.get("dataset", name)


def _name(run: Run) -> str:
    share = run.data["train_share"]
    details = [f"{share * 100:g}% of train"] * (share != 1) + ["dev"] * (run.split != "test")
    return _corpus(run) + (f" ({', '.join(details)})" if details else "")


def _identity(run: Run) -> str:
    # A study says itself which runs belong together, and a variant may bring more training data.
    sources = [] if run.labels else [file["sha256"] for file in run.data["files"]["train"]]
    if run.fold is None:
        scored = [run.fingerprint]
    else:
        scored = [run.data["fold"]["count"], run.config.get("split_seed", 13)]
    return json.dumps([_name(run), run.metric, sources, scored])


def _pairable(runs: list[Run]) -> list[list[Run]]:
    """The runs as one group if their folds can be pooled; otherwise a group for each test set."""
    by_sentences = map_reduce(runs, lambda run: (run.fold, run.fingerprint))
    selected = [run for run in runs if run.selected]
    if not selected:
        return []
    folds_agree = len(by_sentences) == len({run.fold for run in runs})
    if folds_agree and len({"grouped" in run.data for run in runs}) > 1:
        # Two releases dealt these folds, each in its own way, so they may overlap.
        tested = [set(map(tuple, run.text(run.split).words)) for run, *_ in by_sentences.values()]
        folds_agree = sum(map(len, tested)) == len(set().union(*tested))
    if folds_agree and _shared_folds(group_variants(selected, None)):
        return [runs]
    return [group for group in by_sentences.values() if any(run.selected for run in group)]


def _shared_folds(variants: Sequence[Variant]) -> list[int | None]:
    shared = set.intersection(*({run.fold for run in variant.runs} for variant in variants))
    return sorted(shared, key=lambda fold: fold or 0)


def _form_replicates(dataset: str, variants: Sequence[Variant], notes: list[str]) -> None:
    folds = _shared_folds(variants)
    if (fold := variants[0].runs[0].data.get("fold")) and len(folds) < fold["count"]:
        notes.append(
            f"{dataset} is scored on {len(folds)} of its {fold['count']} folds: those that every "
            "variant has."
        )
    for variant in variants:
        distinct: dict[str, Run] = {}
        for run in variant.runs:
            # A repeat of a seed would pass for evidence that seeds make no difference.
            seeds = [run.config.get(f"{name}_seed") for name in ("random", "numpy", "pytorch")]
            first = distinct.setdefault(json.dumps([run.fold, seeds]), run)
            if first is not run:
                notes.append(f"The run {run.name} is left out: it repeats {first.name}'s seed.")
        runs = [run for run in distinct.values() if run.fold in folds]
        folds_done = Counter(run.seed for run in runs)
        runs.sort(key=lambda run: (-folds_done[run.seed], run.seed or 0))
        by_fold = ([run for run in runs if run.fold == fold] for fold in folds)
        variant.replicates = [list(replicate) for replicate in zip(*by_fold)]
        variant.runs = [run for replicate in variant.replicates for run in replicate]
        notes.extend(
            f"The run {run.name} is left out: other folds lack a run to go with it."
            for run in distinct.values()
            if run not in variant.runs
        )
