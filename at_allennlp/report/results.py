"""Everything that the report shows, as the plain data of results.json, with its verdicts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.evaluation.scoring import score_counts, sentence_counts
from at_allennlp.evaluation.significance import LEVEL, scores
from at_allennlp.report.collect import Observation
from at_allennlp.report.comparison import Row
from at_allennlp.report.datasets import Dataset
from at_allennlp.report.findings import Analyses, Findings
from at_allennlp.report.runs import Run
from at_allennlp.report.tables import METRIC_NAMES

FORMAT_VERSION = 1
# An interval that holds zero and also a difference of more points than this settles nothing.
_POINTS_THAT_MATTER = 1.0

Results = dict[str, Any]


def build_results(
    datasets: Sequence[Dataset],
    observed: Mapping[Run, Observation],
    notes: Sequence[str],
    parser_epochs: int | None,
    cache: Path,
) -> Results:
    """`parser_epochs` is None to leave parsing out."""
    findings = Findings()
    for dataset in datasets:
        if not any(map(any, dataset.text.tags)):
            raise InputError(
                f"{dataset.parts[0].folder}: no scored sentence has a gold tag (`_` means "
                "unknown). Leave this run out, or train it with a tagged test set."
            )
        analyses = Analyses(dataset, observed, findings)
        analyses.scores()
        analyses.sweep()
        analyses.learning_curves()
        analyses.training_frequency()
        analyses.errors()
        analyses.cluster_tightness()
        if parser_epochs is not None:
            analyses.parsing(parser_epochs, cache)
        analyses.robustness()
        analyses.calibration()
    tables = dict(findings.tables)
    for name, comparisons in findings.compared.items():
        tables[name], tables[f"{name}_averages"] = comparisons.rows, comparisons.averages()
    results = {
        "format_version": FORMAT_VERSION,
        "answer": _answer(datasets, tables),
        "notes": [*_caveats(datasets), *notes],
        "not_applicable": findings.not_applicable,
        "datasets": list(map(_describe, datasets)),
        "runs": [row for dataset in datasets for row in _runs(dataset, observed)],
        "tables": {name: rows for name, rows in tables.items() if rows},
        "cluster_points": findings.cluster_points,
        "examples": findings.examples,  # The only key that holds words of the corpus.
    }
    return json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.7g}"))


def _describe(dataset: Dataset) -> Row:
    data = dataset.parts[0].data
    return {
        "dataset": dataset.name,
        "corpus": dataset.corpus,
        "language": data["language"],
        "release": data["release"],
        "column": dataset.parts[0].column,
        "metric": dataset.metric,
        "scored_on": dataset.scored_on,
        "folds": len(dataset.parts) if dataset.scored_on == "folds" else None,
        "train_share": dataset.train_share,
        "training_words": dataset.training_words,
        "resources": dataset.resources,
        "sentences": sum(map(any, dataset.text.tags)),
        "words": sum(tag is not None for tags in dataset.text.tags for tag in tags),
    }


def _runs(dataset: Dataset, observed: Mapping[Run, Observation]) -> list[Row]:
    gold = {run.fold: text.tags for run, text in zip(dataset.parts, dataset.texts, strict=True)}
    named = [(variant.name, run) for variant in dataset.variants for run in variant.runs]
    rows = []
    for name, run in named + [(run.labels["variant"], run) for run in dataset.unselected]:
        dev_score = run.metrics.get(f"best_validation_{run.metric_key}")
        row = {
            "run": run.name,
            "dataset": dataset.name,
            "variant": name,
            "seed": run.seed,
            "fold": run.fold,
            "sweep": run.labels.get("sweep", {}),
            "selected": run.selected,
            "best_epoch": run.metrics.get("best_epoch", 0) + 1,
            "epochs": run.metrics["epoch"] + 1 if "epoch" in run.metrics else None,
            "dev_score": None if dev_score is None else 100 * dev_score,
            "score": None,
            "sentence_accuracy": None,
        }
        if run.selected:
            pair = gold[run.fold], observed[run]["tags"]
            row["score"] = 100 * float(scores(score_counts(*pair, dataset.spans)))
            row["sentence_accuracy"] = 100 * float(scores(sentence_counts(*pair)))
        rows.append(row)
    return rows


def _answer(datasets: Sequence[Dataset], tables: Mapping[str, list[Row]]) -> list[str]:
    """A sentence for each comparison, the main one first: the paper's method, on most data."""
    by_name = {dataset.name: dataset for dataset in datasets}
    compared = [row for row in tables["scores"] if row["baseline"]]
    if not compared:
        best = max(tables["scores"], key=lambda row: row["mean"])
        return [
            "Nothing is compared, as no variant has a baseline on the same sentences: the best "
            f"score is {best['mean']:.2f} {METRIC_NAMES[best['metric']]}, by {best['variant']} on "
            f"{best['dataset']}. Add a run without the adversarial callback, or use --baseline."
        ]
    averages = [r for r in tables["scores_averages"] if r["baseline"] and r["group"] == "all"]
    averaged = {(name, row["variant"]) for row in averages for name in row["datasets"]}
    single = [row for row in compared if (row["dataset"], row["variant"]) not in averaged]

    def members(row: Row) -> list[Dataset]:
        return [by_name[name] for name in row.get("datasets") or [row["dataset"]]]

    def importance(row: Row) -> tuple[bool, float, int]:
        first = members(row)[0]
        variant = next(v for v in first.variants if v.name == row["variant"])
        return not variant.is_papers_method, -first.train_share, -len(members(row))

    rows = sorted(averages + single, key=importance)
    return [_sentence(row, members(row), compared) for row in rows]


def _caveats(datasets: Sequence[Dataset]) -> list[str]:
    notes = []
    if lone := [d.name for d in datasets if any(len(v.replicates) == 1 for v in d.variants)]:
        notes.append(
            "One seed cannot show how much scores vary between seeds, so its intervals allow for "
            "the choice of sentences alone and may be too narrow. Train three seeds or more on: "
            f"{', '.join(lone)}."
        )
    if on_dev := [d.name for d in datasets if d.scored_on == "dev"]:
        notes.append(
            f"Scored on dev, for want of a test set: {', '.join(on_dev)}. The same sentences "
            "chose the best epoch, so these scores are optimistic."
        )
    if improving := [text for d in datasets for text in _still_improving(d)]:
        notes.append(
            "These were still improving when training ended, so they may change places with "
            f"more epochs (trainer.num_epochs): {'; '.join(improving)}."
        )
    for column in dict.fromkeys(filter(None, (d.parts[0].column for d in datasets))):
        notes.append(f"These scores are for the column {column}; --column chooses another.")
    return notes


def _still_improving(dataset: Dataset) -> Iterator[str]:
    for variant in dataset.variants:
        at_end = sum(
            run.metrics.get("best_epoch") == run.metrics.get("epoch") for run in variant.runs
        )
        if at_end > len(variant.runs) / 2:
            yield (
                f"“{variant.name}” on {dataset.name}, where {at_end} of {len(variant.runs)} runs "
                "peaked at their last epoch"
            )


def _sentence(row: Row, datasets: Sequence[Dataset], compared: Sequence[Row]) -> str:
    first, variant, baseline = datasets[0], row["variant"], row["baseline"]
    names = {dataset.name for dataset in datasets}
    own = [each for each in compared if each["dataset"] in names and each["variant"] == variant]
    where = f"on {first.name}"
    if len(datasets) > 1:
        where = (
            f"on average over {len(datasets)} {'dev' if first.scored_on == 'dev' else 'data'} sets"
        )
        where += f" at {first.train_share * 100:g}% of train" * (first.train_share != 1)
    figures = (
        f"{row['mean']:.2f} against {row['mean'] - row['difference']:.2f} "
        f"{METRIC_NAMES[row['metric']]}, {row['difference']:+.2f} points"
    )
    if row["p"] is None:
        return f"There is too little data to tell “{variant}” from “{baseline}” {where}: {figures}."
    if row["p"] >= LEVEL and max(-row["low"], row["high"]) > _POINTS_THAT_MATTER:
        verdict = f"There is too little data to tell “{variant}” from “{baseline}”"
    elif row["p"] >= LEVEL:
        verdict = f"There is no significant difference between “{variant}” and “{baseline}”"
    else:
        direction = "better" if row["difference"] > 0 else "worse"
        verdict = f"“{variant}” is significantly {direction} than “{baseline}”"
    p_value = "p < 0.001" if row["p"] < 0.001 else f"p = {row['p']:.3f}"
    evidence = f"95% interval {row['low']:+.2f} to {row['high']:+.2f}, {p_value}"
    seeds = [
        len(v.replicates) for d in datasets for v in d.variants if v.name in (variant, baseline)
    ]
    if min(seeds) == 1:
        evidence += "; one seed, so seed variance is unknown"
    sentence = f"{verdict} {where}: {figures} ({evidence})."
    if len(own) > 1:
        sentence += f" It is ahead on {sum(r['difference'] > 0 for r in own)} of the {len(own)}."
    return sentence
