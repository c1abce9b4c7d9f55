"""Writing the report's files from the contents of a results.json."""

import base64
import json
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from at_allennlp.evaluation.significance import LEVEL, RESAMPLES
from at_allennlp.formats.destination import open_destination
from at_allennlp.report import plots
from at_allennlp.report.datasets import POOR_BELOW_WORDS
from at_allennlp.report.probes import ROBUSTNESS_WORDS, TYPO_RATE
from at_allennlp.report.tables import TABLE_NAMES, Table, make_tables, to_csv, to_latex

Images = dict[tuple[str, str | None], dict[str, str]]  # By plot and data set.

# Columns that say what a group of rows is about. The page shows each such value once.
_GROUP_KEYS = {
    *("dataset", "group", "metric", "frequency", "words", "alpha", "noise", "changed"),
    *("measure", "label", "support", "gold", "predicted"),
}


def write_report(results: dict[str, Any], output: Path) -> None:
    earlier = _own_files(output)
    written = [_write(output / "results.json", json.dumps(results, ensure_ascii=False).encode())]
    tables = make_tables(results)
    for name, table in tables.items():
        written.append(_write(output / "tables" / f"{name}.csv", to_csv(table)))
        written.append(_write(output / "tables" / f"{name}.tex", to_latex(table)))
    images: Images = {}
    for plot, dataset, stem in _plot_files(results):
        if figure := plots.draw(results, plot, dataset):
            written.append(_write(output / "plots" / f"{stem}.pdf", plots.render(figure, "pdf")))
            svg = base64.b64encode(plots.render(figure, "svg")).decode()
            images[plot, dataset] = {"svg": svg, "file": f"plots/{stem}.pdf"}
    _write(output / "report.html", _page(results, tables, images).encode())
    for path in earlier - set(written):  # They would pass for part of this report.
        path.unlink(missing_ok=True)


def _write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_destination(path) as file:
        file.write(content)
    return path


def _own_files(output: Path) -> set[Path]:
    """The tables and plots that an earlier report in this folder may have written."""
    try:
        earlier = json.loads((output / "results.json").read_bytes())
        stems = [stem for _, _, stem in _plot_files(earlier)]
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    tables = {output / "tables" / f"{n}.{kind}" for n in TABLE_NAMES for kind in ("csv", "tex")}
    return tables | {output / "plots" / f"{stem}.pdf" for stem in stems}


def _plot_files(results: dict[str, Any]) -> list[tuple[str, str | None, str]]:
    files: list[tuple[str, str | None, str]] = [(p, None, p) for p in plots.OVERALL_PLOTS]
    taken = set()
    for row in results["datasets"]:
        slug = re.sub(r"[^\w.]+", "-", row["dataset"]).strip("-").lower()[:50]
        while slug in taken:
            slug += "_"
        taken.add(slug)
        files += [(plot, row["dataset"], f"{plot}-{slug}") for plot in plots.DATASET_PLOTS]
    return files


def _page(results: dict[str, Any], tables: dict[str, Table], images: Images) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        results=results,
        datasets=[row["dataset"] for row in results["datasets"]],
        tables=tables,
        images=images,
        count_group_columns=_count_group_columns,
        zip=zip,
        level=LEVEL,
        resamples=RESAMPLES,
        poor_below=POOR_BELOW_WORDS,
        robustness_words=ROBUSTNESS_WORDS,
        typo_rate=TYPO_RATE,
    )


def _count_group_columns(table: Table) -> int:
    keys = [column.key for column in table.columns]
    if keys[-1] == "tightness":  # Its rows are grouped by variant.
        return 1
    return len(list(takewhile(_GROUP_KEYS.__contains__, keys)))
