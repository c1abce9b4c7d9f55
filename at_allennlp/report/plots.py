"""The report's plots, drawn from the contents of a results.json and nothing else."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from more_itertools import map_reduce

from at_allennlp.evaluation.scoring import BUCKETS
from at_allennlp.formats.terminal import printable
from at_allennlp.report.tables import METRIC_NAMES, Row, make_tables

OVERALL_PLOTS = ("differences", "train_share")
DATASET_PLOTS = ("sweep", "curves", "frequency", "clusters", "robustness", "reliability")

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers serve for print.
_COLOURS = ("#555555", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^DvPX<>*"
_WIDTH = 6.9  # inches: two columns of an ACL paper
_FEWEST_WORDS_IN_BIN = 5
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # A tag such as PRP$ is no formula.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "at_allennlp",
}


def draw(results: dict[str, Any], plot: str, dataset: str | None = None) -> Figure | None:
    """One of OVERALL_PLOTS, or of a data set's DATASET_PLOTS. None if it has nothing to show."""
    with _styled():
        return getattr(_Plots(results, dataset), plot)()


def render(figure: Figure, format: str) -> bytes:
    """The figure as "pdf", "svg" or "png"; the same bytes each time."""
    content = io.BytesIO()
    undated: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    with _styled():
        figure.savefig(content, format=format, dpi=200, metadata=undated)
    figure.set_layout_engine("none")  # The layout is slow, and another format can reuse it.
    return content.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _grouped(rows: Sequence[Row], key: str) -> dict[Any, list[Row]]:
    return map_reduce(rows, lambda row: row[key])


def _values(rows: Sequence[Row], key: str, missing: float = float("nan")) -> list[Any]:
    return [missing if row[key] is None else row[key] for row in rows]


def _axis_label(metric: str) -> str:
    return f"{metric[0].upper()}{metric[1:]} (%)"


class _Plots:
    def __init__(self, results: dict[str, Any], dataset: str | None) -> None:
        self._results, self._dataset = results, dataset
        self._datasets = {row["dataset"]: row for row in results["datasets"]}
        names = _grouped(results["tables"]["scores"], "variant")
        self._styles = {
            name: {"color": colour, "marker": marker}
            for name, colour, marker in zip(names, cycle(_COLOURS), cycle(_MARKERS))
        }
        self._metric = METRIC_NAMES[self._datasets[dataset]["metric"]] if dataset else "score"
        self._legend: dict[str, Any] = {}

    def differences(self) -> Figure | None:
        tables = make_tables(self._results)
        rows = [
            {**row, "place": "mean of " * ("group" in row) + table.columns[0].show(row)}
            for table in (tables[name] for name in ("scores", "scores_averages") if name in tables)
            for row in table.rows
            if row["p"] is not None
        ]
        if not rows:
            return None
        places = _grouped(rows, "place")
        figure, (axes,) = self._figure(1, 1, 1.0 + 0.1 * len(places) + 0.13 * len(rows))
        ticks, y = [], 0
        for members in places.values():
            ticks.append(y + (len(members) - 1) / 2)
            for row in members:
                style = self._style(row["variant"])
                axes.plot([row["low"], row["high"]], [y, y], color=style["color"])
                axes.plot(row["difference"], y, **style)
                y += 1
            y += 1
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(ticks, list(map(printable, places)))
        axes.set(ylim=(y - 1, -1), xlabel="Difference from the baseline (points), 95% interval")
        axes.grid(False, axis="y")
        return self._finish(figure)

    def train_share(self) -> Figure | None:
        rows = [{**self._datasets[row["dataset"]], **row} for row in self._rows("scores")]
        corpora = {
            corpus: members
            for corpus, members in _grouped(rows, "corpus").items()
            if len(_grouped(members, "train_share")) > 1
        }
        if not corpora:
            return None
        figure, panels = self._figure(len(corpora), 3)
        for axes, (corpus, members) in zip(panels, corpora.items()):
            self._lines(axes, [{**r, "x": 100 * r["train_share"]} for r in members], "x", "mean")
            metric = METRIC_NAMES[members[0]["metric"]]
            axes.set(
                title=printable(corpus), xlabel="Training data (%)", ylabel=_axis_label(metric)
            )
        return self._finish(figure)

    def sweep(self) -> Figure | None:
        if not (rows := self._rows("sweep")):
            return None
        figure, (axes,) = self._figure(1, 1)
        values = sorted(_grouped(rows, "value"))
        self._lines(axes, [{**r, "x": values.index(r["value"])} for r in rows], "x", "dev_score")
        for row in self._rows("training"):
            if row["variant"] not in self._legend and row["dev_score"] is not None:
                axes.axhline(row["dev_score"], color=self._style(row["variant"])["color"], ls="--")
        axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
        axes.set(xlabel=rows[0]["setting"], ylabel=f"Dev {self._metric} (%)")
        return self._finish(figure)

    def curves(self) -> Figure | None:
        if not (rows := self._rows("curves")):
            return None
        figure, panels = self._figure(4, 2, 1.9)
        for axes, key in zip(panels, ("train_loss", "dev_loss", "train_score", "dev_score")):
            for name, own in _grouped(rows, "variant").items():
                style = {**self._style(name), "markersize": 3, "markevery": 1 + len(own) // 8}
                full = [row for row in own if row["runs"] == own[0]["runs"]]
                rest = own[len(full) - 1 :]
                axes.plot(_values(full, "epoch"), _values(full, key), **style)
                axes.plot(_values(rest, "epoch"), _values(rest, key), ":", color=style["color"])
            split, _, kind = key.partition("_")
            unit = "loss per sentence" if kind == "loss" else f"{self._metric} (%)"
            axes.set(title=f"{split.capitalize()} {unit}", xlabel="Epoch" * (kind == "score"))
            axes.xaxis.get_major_locator().set_params(integer=True)
            # The first epochs are far off, and would flatten all that follows.
            start = max(_values(rows, "epoch")) // 8
            late = [row[key] for row in rows if row["epoch"] > start and row[key] is not None]
            if start and late and (margin := (max(late) - min(late)) / 10):
                axes.set_ylim(min(late) - margin, max(late) + margin)
        return self._finish(figure)

    def frequency(self) -> Figure | None:
        figure, panels = self._figure(2, 2)
        for axes, table, title in zip(panels, ("frequency", "neighbours"), ("Words", "Neighbours")):
            words = {row["frequency"]: row["words"] for row in self._rows(table)}
            labels = {b: f"{b}\nn = {words[b]:,}" for b in BUCKETS if b in words}
            self._dots(axes, self._rows(table), "frequency", labels)
            axes.set(title=title, xlabel="The word's count in train", ylabel="Accuracy (%)")
        return self._finish(figure)

    def clusters(self) -> Figure | None:
        points = self._results.get("cluster_points", [])
        stages = _grouped([row for row in points if row["dataset"] == self._dataset], "variant")
        if not stages:
            return None
        means = {row["variant"]: row["mean"] for row in self._rows("tightness")}
        figure, panels = self._figure(len(stages), 3, sharex=True, sharey=True)
        for axes, (name, rows) in zip(panels, stages.items()):
            for row, colour, marker in zip(rows, _COLOURS[1:], _MARKERS):
                style: Any = {"color": colour, "marker": marker, "linestyle": "", "mew": 0}
                axes.plot(*zip(*row["points"]), markersize=3, alpha=0.7, **style)
                self._legend[row["tag"]] = Line2D([], [], markersize=5, **style)
            axes.set(xticks=[], yticks=[])
            title = printable(name).replace(" (", "\n(")
            axes.set_title(f"{title}\ntightness {means[name]:.3f}")
            axes.spines[:].set(visible=True, color="#bbbbbb")
        return self._finish(figure)

    def robustness(self) -> Figure | None:
        if not (rows := self._rows("attack")):
            return None
        figure, (attack, noise) = self._figure(2, 2)
        self._lines(attack, rows, "alpha", "mean")
        attack.set(
            title="Embedding attack", xlabel="Size (alpha)", ylabel=_axis_label(self._metric)
        )
        labels = {row["noise"]: row["noise"].replace(" ", "\n") for row in self._rows("noise")}
        self._dots(noise, self._rows("noise"), "noise", labels)
        noise.set(title="Noisy text", ylabel=_axis_label(self._metric))
        noise.tick_params("x", labelrotation=90)
        return self._finish(figure)

    def reliability(self) -> Figure | None:
        rows = self._rows("reliability")
        figure, (diagram, sizes) = self._figure(2, 2)
        diagram.plot([0, 100], [0, 100], "--", color="#999999", linewidth=0.8)
        filled = [row for row in rows if row["words"] >= _FEWEST_WORDS_IN_BIN]
        self._lines(diagram, filled, "confidence", "accuracy")
        diagram.set(title="Reliability", xlabel="Confidence (%)", ylabel="Accuracy (%)")
        self._lines(sizes, rows, "confidence", "words")
        sizes.set(title="Words in each bin", xlabel="Confidence (%)", xlim=(-5, 105), yscale="log")
        sizes.yaxis.set_major_formatter("{x:,g}")
        sizes.minorticks_off()
        return self._finish(figure)

    def _rows(self, table: str) -> list[Row]:
        rows = self._results["tables"].get(table, [])
        return [row for row in rows if self._dataset in (None, row["dataset"])]

    def _figure(
        self, panels: int, across: int, height: float = 2.4, **sharing: Any
    ) -> tuple[Figure, list[Any]]:
        across = min(across, panels)
        down = -(-panels // across)
        figure = Figure(figsize=(_WIDTH, height * down + 0.2), layout="constrained")
        grid = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
        for unused in grid[panels:]:
            unused.remove()
        return figure, grid[:panels]

    def _style(self, variant: str) -> dict[str, Any]:
        """The variant's look in every plot. Asking for it puts the variant in the legend."""
        style: Any = self._styles.get(variant, {"color": "black", "marker": "o"})
        self._legend.setdefault(variant, Line2D([], [], **style))
        return style

    def _lines(self, axes: Any, rows: Sequence[Row], x: str, y: str) -> None:
        for name, own in _grouped(rows, "variant").items():
            spread = _values(own, "sd", 0) if "sd" in own[0] else None
            axes.errorbar(_values(own, x), _values(own, y), spread, **self._style(name))

    def _dots(self, axes: Any, rows: Sequence[Row], key: str, labels: dict[str, str]) -> None:
        variants = _grouped(rows, "variant")
        step = min(0.18, 0.7 / max(len(variants), 1))
        for index, (name, own) in enumerate(variants.items()):
            shift = step * (index - (len(variants) - 1) / 2)
            x = [list(labels).index(row[key]) + shift for row in own]
            axes.errorbar(
                x, _values(own, "mean"), _values(own, "sd", 0), ls="", **self._style(name)
            )
        axes.set_xticks(range(len(labels)), list(labels.values()))
        axes.set_xlim(-0.5, max(len(labels), 1) - 0.5)
        axes.grid(False, axis="x")

    def _finish(self, figure: Figure) -> Figure:
        names = list(map(printable, self._legend))
        across = max(1, min(4, 100 // (max(map(len, names), default=0) + 8)))
        figure.set_figheight(figure.get_figheight() + 0.17 * ((len(names) - 1) // across))
        # The space keeps matplotlib from hiding a name that begins with an underscore.
        labels = [f" {name}" for name in names]
        figure.legend(list(self._legend.values()), labels, loc="outside upper center", ncols=across)
        return figure
