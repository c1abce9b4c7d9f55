"""Write the pages of measurements in docs/ from the scores and templates in docs/results/."""

import argparse
import json
import shutil
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

DOCS = Path(__file__).resolve().parents[1] / "docs"
RECORDS = DOCS / "results"
# What the pages show, and how training went. None of these holds a word of a corpus.
KEYS = ("format_version", "datasets", "runs")
TABLES = ("scores", "parsing", "training")
AVERAGED = ("frequency", "neighbours", "sentences", "tightness", "attack", "noise")

Row = dict[str, Any]


def keep(name: str, folder: Path) -> None:
    if (comparison := folder / "comparison.json").exists():
        shutil.copyfile(comparison, RECORDS / f"{name}.json")
        return
    results = json.loads((folder / "results.json").read_bytes())
    wanted = [*TABLES, *(f"{table}_averages" for table in ("scores", *AVERAGED))]
    tables = {table: rows for table, rows in results["tables"].items() if table in wanted}
    kept = {**{key: results[key] for key in KEYS}, "tables": tables}
    # A row to a line, so that a new run shows in a diff.
    (RECORDS / f"{name}.json").write_text(json.dumps(kept).replace("}, {", "},\n{") + "\n")


def score(row: Row, digits: int = 2) -> str:
    spread = f" ± {row['sd']:.{digits}f}" if row.get("sd") is not None else ""
    return f"{row['mean']:.{digits}f}{spread}"


def difference(row: Row, digits: int = 2) -> str:
    if row["difference"] is None:
        return ""
    value, low, high = (row[key] for key in ("difference", "low", "high"))
    interval = "" if low is None else f" [{low:+.{digits}f}, {high:+.{digits}f}]"
    return f"{value:+.{digits}f}{interval}"


def over_seeds(runs: list[Row], key: str) -> Row:
    return summary(run[key] for run in runs)


def summary(scores: Iterable[float], factor: float = 1) -> Row:
    values = [score * factor for score in scores]
    return {
        "mean": statistics.fmean(values),
        "sd": statistics.stdev(values) if values[1:] else None,
    }


def having(rows: list[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if wanted.items() <= row.items()]


def find(rows: list[Row], **wanted: Any) -> Row:
    (row,) = having(rows, **wanted)
    return row


def read_records() -> dict[str, Any]:
    return {path.stem: json.loads(path.read_bytes()) for path in RECORDS.glob("*.json")}


def pages() -> dict[Path, str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RECORDS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        score=score, difference=difference, having=having, find=find, over_seeds=over_seeds
    )
    environment.filters["summary"] = summary
    records = read_records()
    return {
        DOCS / path.stem: environment.get_template(path.name).render(records)
        for path in RECORDS.glob("*.md.jinja")
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/results", description=__doc__)
    parser.add_argument(
        "--keep",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "DIR"),
        help="first save the scores of a report or comparison as docs/results/NAME.json",
    )
    for name, folder in parser.parse_args().keep:
        keep(name, Path(folder))
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
