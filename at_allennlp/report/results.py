"""Everything that the report shows, as the plain data of results.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from at_allennlp.errors import InputError
from at_allennlp.evaluation.scoring import score_counts, sentence_counts
from at_allennlp.evaluation.significance import scores
from at_allennlp.report.answer import answer, caveats
from at_allennlp.report.collect import Observation
from at_allennlp.report.comparison import Row
from at_allennlp.report.datasets import Dataset
from at_allennlp.report.findings import Analyses, Findings
from at_allennlp.report.runs import Run

FORMAT_VERSION = 1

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
    return _rounded(
        {
            "format_version": FORMAT_VERSION,
            "answer": answer(datasets, tables),
            "notes": [*caveats(datasets), *notes],
            "not_applicable": findings.not_applicable,
            "datasets": list(map(_describe, datasets)),
            "runs": [row for dataset in datasets for row in _runs(dataset, observed)],
            "tables": {name: rows for name, rows in tables.items() if rows},
            "cluster_points": findings.cluster_points,
            "examples": findings.examples,  # The only key that holds words of the corpus.
        }
    )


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


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.7g}") if isinstance(value, float) else value
