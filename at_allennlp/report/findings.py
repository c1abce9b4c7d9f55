"""The eight analyses of one data set, as rows of tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy
from more_itertools import flatten

from at_allennlp.evaluation import scoring
from at_allennlp.report.collect import Observation
from at_allennlp.report.comparison import Comparisons, Row
from at_allennlp.report.datasets import Dataset, Variant
from at_allennlp.report.probes import ATTACK_SIZES
from at_allennlp.report.runs import Run
from at_allennlp.sentence import LEMMAS

_CONFUSIONS = 10
_LEMMAS = 50  # the commonest, as there is no end to them
_EXAMPLES = 5  # in each direction


class Findings:
    """What the analyses have found so far, over all data sets."""

    def __init__(self) -> None:
        self.compared: dict[str, Comparisons] = defaultdict(Comparisons)
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.cluster_points: list[Row] = []
        self.not_applicable: list[Row] = []
        self.examples: list[Row] = []


class Analyses:
    """Each public method adds one analysis of a data set to `findings`."""

    def __init__(
        self, dataset: Dataset, observed: Mapping[Run, Observation], findings: Findings
    ) -> None:
        self._dataset, self._observed, self._findings = dataset, observed, findings
        self._gold = dataset.text.tags
        # By variant, then seed, then sentence.
        self._tags = {
            variant.name: [
                [tags for run in replicate for tags in observed[run]["tags"]]
                for replicate in variant.replicates
            ]
            for variant in dataset.variants
        }

    def scores(self) -> None:
        dataset = self._dataset
        counts = self._count(lambda tags: scoring.score_counts(self._gold, tags, dataset.spans))
        for variant, row in zip(dataset.variants, self._compare("scores", counts)):
            row.update(metric=dataset.metric, published=dataset.published(variant))

    def learning_curves(self) -> None:
        score = self._dataset.parts[0].metric_key
        columns = {
            "train_loss": ("training_loss", 1),
            "dev_loss": ("validation_loss", 1),
            "train_score": (f"training_{score}", 100),
            "dev_score": (f"validation_{score}", 100),
        }

        def means(epochs: Sequence[Row]) -> Row:
            found = {
                name: [scale * e[key] for e in epochs if numpy.isfinite(e.get(key, numpy.nan))]
                for name, (key, scale) in columns.items()
            }
            return {name: fmean(values) if values else None for name, values in found.items()}

        for variant in self._dataset.variants:
            histories = {run: history for run in variant.runs if (history := run.epochs())}
            for epoch in sorted(set().union(*histories.values())):
                reached = [history[epoch] for history in histories.values() if epoch in history]
                self._row("curves", variant, epoch=epoch, runs=len(reached), **means(reached))
            if histories:
                best = {run: run.metrics.get("best_epoch", 0) + 1 for run in histories}
                self._row(
                    "training",
                    variant,
                    epochs=fmean(map(max, histories.values())),
                    best_epoch=fmean(best.values()),
                    **means([history.get(best[run], {}) for run, history in histories.items()]),
                )

    def training_frequency(self) -> None:
        buckets = [
            sentence
            for run, text in zip(self._dataset.parts, self._dataset.texts, strict=True)
            for sentence in scoring.assign_buckets(run.text("train").words, text.words)
        ]
        for table in ("frequency", "neighbours"):
            near = table == "neighbours"
            counts = self._count(
                partial(scoring.bucket_counts, buckets, self._gold, neighbours=near)
            )
            for index, bucket in enumerate(scoring.BUCKETS):
                own = {name: array[:, index] for name, array in counts.items()}
                for row in self._compare(table, own, frequency=bucket):
                    row["words"] = int(own[row["variant"]][0, :, 1].sum())

    def errors(self) -> None:
        right = self._count(lambda tags: scoring.sentence_counts(self._gold, tags))
        self._compare("sentences", right)
        self._labels()
        self._confusions()
        for variant in self._dataset.variants:
            if variant.baseline:
                pair = variant.name, variant.baseline.name
                gained, lost = (self._disagreements(*p, right) for p in (pair, pair[::-1]))
                self._row("disagreements", variant, baseline=pair[1], gained=gained, lost=lost)

    def cluster_tightness(self) -> None:
        stages: dict[str, list[list[Row]]] = {}  # By variant or "initial", then seed, then fold.
        for variant in self._dataset.variants:
            seeds = [[self._observed[run]["clusters"] for run in r] for r in variant.replicates]
            if not all(map(all, seeds)):
                reason = "it has no trainable word table, or no two known words with one tag"
                self._not_applicable("tightness", reason, variant.name)
                continue
            if not stages and all("initial" in fold for folds in seeds for fold in folds):
                stages["(initial)"] = [[fold["initial"] for fold in folds] for folds in seeds]
            stages[variant.name] = [[fold["trained"] for fold in folds] for folds in seeds]
        if not stages:
            return
        every = [fold for seeds in stages.values() for folds in seeds for fold in folds]
        tags = [tag for tag in every[0] if all(tag in fold for fold in every)]
        for name, seeds in stages.items():
            for tag in tags:
                folds = [fold[tag] for folds in seeds for fold in folds]
                figures = {key: fmean(f[key] for f in folds) for key in ("words", "tightness")}
                self._row("tightness_by_tag", name, tag=tag, **figures)
                place = {"dataset": self._dataset.name, "variant": name, "tag": tag}
                self._findings.cluster_points.append({**place, "points": folds[0]["points"]})
        if tags:
            means = {
                name: [fmean(f[t]["tightness"] for f in folds for t in tags) for folds in seeds]
                for name, seeds in stages.items()
            }
            self._findings.compared["tightness"].add_values(self._dataset, means)

    def parsing(self, epochs: int, cache: Path) -> None:
        from at_allennlp.report import parsing  # allennlp-models takes seconds to import.

        try:
            treebanks = list(map(parsing.read_treebank, self._dataset.parts))
        except parsing.NoTrees as reason:
            return self._not_applicable("parsing", str(reason))
        counts = defaultdict(list)  # By variant and seed, then sentence, then measure.
        for fold, (training, trees) in enumerate(treebanks):
            inputs = {("(gold tags)", 0): [(tree.words, tree.tags) for tree in trees.values()]}
            for variant in self._dataset.variants:
                for seed, replicate in enumerate(variant.replicates):
                    tags = self._observed[replicate[fold]]["tags"]
                    inputs[variant.name, seed] = [
                        (t.words, tuple(tags[i])) for i, t in trees.items()
                    ]
            # Runs agree on most sentences, and each is parsed once.
            parser = parsing.trained_parser(training, epochs, cache)
            parses = parsing.parse(parser, set(flatten(inputs.values())))
            for source, sentences in inputs.items():
                for tree, sentence in zip(trees.values(), sentences, strict=True):
                    counts[source].append(parsing.attachment_counts(tree.arcs, parses[sentence]))
        for measure in ("UAS", "LAS"):
            seeds = defaultdict(list)
            for (name, _), own in counts.items():
                seeds[name].append([sentence[measure] for sentence in own])
            self._compare("parsing", {k: numpy.array(v) for k, v in seeds.items()}, measure=measure)

    def robustness(self) -> None:
        parts = [self._observed[run] for run in self._dataset.parts]
        if not all(part["noise"]["none"] for part in parts):
            return self._not_applicable("robustness", "the sampled sentences have no gold tags")
        for index, alpha in enumerate((0.0, *ATTACK_SIZES)):
            self._compare("attack", self._pool("attack", index), alpha=alpha)
        for noise in parts[0]["noise"]:
            for row in self._compare("noise", self._pool("noise", noise), noise=noise):
                row["changed"] = 100 * fmean(part["changed"][noise] for part in parts)

    def calibration(self) -> None:
        errors = {}
        for variant in self._dataset.variants:
            # Shape: (seeds, bins, 3)
            bins = numpy.sum(
                [[self._observed[run]["reliability"] for run in r] for r in variant.replicates], 1
            )
            errors[variant.name] = [100 * scoring.expected_calibration_error(b) for b in bins]
            for index, (words, confidence, right) in enumerate(bins.mean(axis=0).tolist()):
                low, high = index / scoring.BINS, (index + 1) / scoring.BINS
                if words:
                    self._row(
                        "reliability",
                        variant,
                        bin=f"{low:.0%} to {high:.0%}",
                        words=words,
                        confidence=100 * confidence / words,
                        accuracy=100 * right / words,
                    )
        self._findings.compared["calibration"].add_values(self._dataset, errors)

    def sweep(self) -> None:
        """Dev scores alone: showing test scores here would invite choosing by them."""
        dataset = self._dataset
        groups: dict[tuple[str, str, float], list[Run]] = defaultdict(list)
        for run in [*(run for v in dataset.variants for run in v.runs), *dataset.unselected]:
            for setting, value in run.tuned.items():
                groups[run.labels["variant"], setting, value].append(run)
        for (name, setting, value), runs in sorted(groups.items()):
            scores = [100 * run.metrics[f"best_validation_{run.metric_key}"] for run in runs]
            self._row(
                "sweep",
                name,
                setting=setting,
                value=value,
                runs=len(runs),
                dev_score=fmean(scores),
                sd=stdev(scores) if len(scores) > 1 else None,
                selected=sum(run.selected for run in runs),
            )

    def _labels(self) -> None:
        rows = []
        for name, seeds in self._tags.items():
            by_seed = [scoring.label_scores(self._gold, t, self._dataset.spans) for t in seeds]
            for label in set().union(*by_seed):
                scores = [found.get(label, (0, 0.0, 0.0, 0.0)) for found in by_seed]
                support, *shares = numpy.mean(scores, axis=0).tolist()
                figures = {k: 100 * v for k, v in zip(("precision", "recall", "f1"), shares)}
                rows.append((name, {"label": label, "support": round(support), **figures}))
        rows.sort(key=lambda pair: (-pair[1]["support"], pair[1]["label"]))
        if self._dataset.parts[0].column == LEMMAS:
            del rows[_LEMMAS * len(self._tags) :]
        for name, row in rows:
            self._row("labels", name, **row)

    def _confusions(self) -> None:
        means: dict[str, Counter[Any]] = defaultdict(Counter)
        for name, seeds in self._tags.items():
            found = (scoring.confusions(self._gold, tags, self._dataset.spans) for tags in seeds)
            total: Counter[Any] = sum(found, Counter())
            means[name].update({pair: count / len(seeds) for pair, count in total.items()})
        for pair, _ in sum(means.values(), Counter()).most_common(_CONFUSIONS):
            gold, predicted = (label or "(no span)" for label in pair)
            for name, counts in means.items():
                self._row("confusions", name, gold=gold, predicted=predicted, errors=counts[pair])

    def _disagreements(self, winner: str, loser: str, right: Mapping[str, numpy.ndarray]) -> int:
        """How many sentences most seeds get right with `winner` and wrong with `loser`."""
        won, lost = (right[name][..., 0].mean(axis=0) for name in (winner, loser))
        found = numpy.flatnonzero((won > 0.5) & (lost < 0.5)).tolist()
        found.sort(key=lambda index: lost[index] - won[index])
        words = self._dataset.text.words
        for index in found[:_EXAMPLES]:
            wrong_seed = int(right[loser][:, index, 0].argmin())
            self._findings.examples.append(
                {
                    "dataset": self._dataset.name,
                    "right": winner,
                    "wrong": loser,
                    "words": words[index],
                    "gold": self._gold[index],
                    "wrong_tags": self._tags[loser][wrong_seed][index],
                }
            )
        return len(found)

    def _count(self, count: Callable[[Any], numpy.ndarray]) -> dict[str, numpy.ndarray]:
        return {name: numpy.stack(list(map(count, seeds))) for name, seeds in self._tags.items()}

    def _pool(self, kind: str, condition: int | str) -> dict[str, numpy.ndarray]:
        return {
            variant.name: numpy.array(
                [
                    [pair for run in replicate for pair in self._observed[run][kind][condition]]
                    for replicate in variant.replicates
                ]
            )
            for variant in self._dataset.variants
        }

    def _compare(self, table: str, counts: Mapping[str, numpy.ndarray], **where: Any) -> list[Row]:
        return self._findings.compared[table].add_counts(self._dataset, counts, **where)

    def _row(self, table: str, variant: Variant | str, **figures: Any) -> None:
        name = variant if isinstance(variant, str) else variant.name
        row = {"dataset": self._dataset.name, "variant": name, **figures}
        self._findings.tables[table].append(row)

    def _not_applicable(self, analysis: str, reason: str, variant: str | None = None) -> None:
        place = {"analysis": analysis, "dataset": self._dataset.name, "variant": variant}
        self._findings.not_applicable.append({**place, "reason": reason})
