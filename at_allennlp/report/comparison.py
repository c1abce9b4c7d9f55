"""Turning each seed's figures into table rows: mean, spread, and difference from the baseline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy

from at_allennlp.evaluation import significance
from at_allennlp.evaluation.significance import Difference
from at_allennlp.report.datasets import Dataset

Row = dict[str, Any]


class _Entry(NamedTuple):
    dataset: Dataset
    row: Row
    difference: Difference | None


class Comparisons:
    """The rows of one table, for each data set and averaged over data sets."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._alike: dict[tuple[Any, ...], dict[str, _Entry]] = defaultdict(dict)

    def add_counts(
        self, dataset: Dataset, counts: Mapping[str, numpy.ndarray], **condition: Any
    ) -> list[Row]:
        """Add percentages, from each variant's (seeds, sentences, 2) counts."""
        if not any(array[..., 1].any() for array in counts.values()):
            return []
        percent = {name: array * [100.0, 1.0] for name, array in counts.items()}
        values = {name: significance.scores(array).tolist() for name, array in percent.items()}
        differences = {
            name: significance.compare(percent[name], percent[baseline])
            for name, baseline in _pairs(dataset, counts).items()
        }
        return self._add(dataset, values, differences, condition)

    def add_values(
        self, dataset: Dataset, values: Mapping[str, Sequence[float]], **condition: Any
    ) -> list[Row]:
        """Add figures that are no sums over sentences, so that only seeds can be allowed for."""
        differences = {
            name: significance.compare_seeds(values[name], values[baseline])
            for name, baseline in _pairs(dataset, values).items()
        }
        return self._add(dataset, values, differences, condition)

    def averages(self) -> list[Row]:
        """Unweighted means over the data sets with the same metric, split and training share."""
        rows = []
        for (kind, condition, *_), by_sentences in self._alike.items():
            entries = list(by_sentences.values())
            groups = {
                name: [entry for entry in entries if entry.dataset.resources == name]
                for name in ("rich", "poor")
            }
            if not all(groups.values()):
                groups = {}
            for group, members in {**groups, "all": entries}.items():
                if len(members) > 1:
                    rows.append({"group": group, **dict(kind + condition), **_average(members)})
        order = ("rich", "poor", "all")
        return sorted(rows, key=lambda r: (r["metric"], r["train_share"], order.index(r["group"])))

    def _add(
        self,
        dataset: Dataset,
        values: Mapping[str, Sequence[float]],
        differences: Mapping[str, Difference | None],
        condition: Row,
    ) -> list[Row]:
        kind = tuple((k, getattr(dataset, k)) for k in ("metric", "scored_on", "train_share"))
        # Data sets that share their test sentences are not independent: the first one stands.
        sentences = " ".join(run.fingerprint for run in dataset.parts)
        pairs, rows = _pairs(dataset, values), []
        for name, figures in values.items():
            baseline, difference = pairs.get(name), differences.get(name)
            row = {
                "dataset": dataset.name,
                **condition,
                "variant": name,
                "seeds": len(figures),
                "mean": fmean(figures),
                "sd": stdev(figures) if len(figures) > 1 else None,
                "baseline": baseline,
                "difference": fmean(figures) - fmean(values[baseline]) if baseline else None,
                **_test(difference),
            }
            rows.append(row)
            alike = self._alike[kind, tuple(condition.items()), name, baseline]
            alike.setdefault(sentences, _Entry(dataset, row, difference))
        self.rows += rows
        return rows


def _pairs(dataset: Dataset, measured: Mapping[str, Any]) -> dict[str, str]:
    return {
        variant.name: variant.baseline.name
        for variant in dataset.variants
        if variant.baseline and variant.name in measured and variant.baseline.name in measured
    }


def _test(difference: Difference | None) -> Row:
    return dict(zip(("low", "high", "p"), difference.test() if difference else [None] * 3))


def _average(entries: Sequence[_Entry]) -> Row:
    rows = [entry.row for entry in entries]

    def mean_of(key: str) -> float | None:
        return None if any(row[key] is None for row in rows) else fmean(row[key] for row in rows)

    differences = [entry.difference for entry in entries if entry.difference]
    return {
        "datasets": [row["dataset"] for row in rows],
        "variant": rows[0]["variant"],
        "mean": mean_of("mean"),
        "baseline": rows[0]["baseline"],
        "difference": mean_of("difference"),
        **_test(significance.average(differences) if len(differences) == len(rows) else None),
        **({"published": mean_of("published")} if "published" in rows[0] else {}),
    }
