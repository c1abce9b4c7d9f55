"""The report's opening: what the comparison shows, and how far it can be trusted."""

from collections.abc import Iterator, Mapping, Sequence

from at_allennlp.evaluation.significance import LEVEL
from at_allennlp.report.comparison import Row
from at_allennlp.report.datasets import Dataset

METRIC_NAMES = {"accuracy": "accuracy", "f1": "F1"}
# An interval that holds zero and also a difference of more points than this settles nothing.
_POINTS_THAT_MATTER = 1.0


def answer(datasets: Sequence[Dataset], tables: Mapping[str, list[Row]]) -> list[str]:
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


def caveats(datasets: Sequence[Dataset]) -> list[str]:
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
