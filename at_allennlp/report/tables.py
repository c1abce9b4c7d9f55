"""The report's tables, and how CSV, LaTeX and the terminal show them.

In each of those, the user's labels stay mere text.
"""

import csv
import io
import re
from dataclasses import dataclass, replace
from typing import Any

from at_allennlp.formats.terminal import aligned, printable
from at_allennlp.report.comparison import Row

METRIC_NAMES = {"accuracy": "accuracy", "f1": "F1", "LAS": "LAS"}
# By key: the heading, and the number format (None for text).
_COLUMNS: dict[str, tuple[str, str | None]] = {
    "dataset": ("Data set", None),
    "group": ("Mean over", None),
    "variant": ("Variant", None),
    "baseline": ("Against", None),
    "metric": ("Metric", None),
    "scored_on": ("Scored on", None),
    "resources": ("Resources", None),
    "frequency": ("Count in train", None),
    "noise": ("Noise", None),
    "measure": ("Measure", None),
    "setting": ("Setting", None),
    "label": ("Label", None),
    "tag": ("Tag", None),
    "gold": ("Gold", None),
    "predicted": ("Predicted", None),
    "bin": ("Confidence bin", None),
    "folds": ("Folds", "d"),
    "seeds": ("Seeds", "d"),
    "runs": ("Runs", "d"),
    "selected": ("Runs selected", "d"),
    "training_words": ("Training words", ",d"),
    "sentences": ("Sentences", ",d"),
    "words": ("Words", ",.0f"),
    "support": ("In gold", ",d"),
    "gained": ("Only the variant right", ",d"),
    "lost": ("Only its baseline right", ",d"),
    "errors": ("Errors", ",.1f"),
    "alpha": ("Attack alpha", "g"),
    "value": ("Value", "g"),
    "changed": ("Words changed (%)", ".1f"),
    "mean": ("Mean", ".2f"),
    "sd": ("SD", ".2f"),
    "published": ("Published", ".2f"),
    "difference": ("Difference", "+.2f"),
    "low": ("95% from", "+.2f"),
    "high": ("to", "+.2f"),
    "p": ("p", ".3f"),
    "epoch": ("Epoch", "d"),
    "epochs": ("Epochs", ".1f"),
    "best_epoch": ("Best epoch", ".1f"),
    "train_loss": ("Train loss", ".3f"),
    "dev_loss": ("Dev loss", ".3f"),
    "train_score": ("Train score", ".2f"),
    "dev_score": ("Dev score", ".2f"),
    "precision": ("Precision", ".2f"),
    "recall": ("Recall", ".2f"),
    "f1": ("F1", ".2f"),
    "tightness": ("Tightness", ".3f"),
    "confidence": ("Mean confidence", ".2f"),
    "accuracy": ("Accuracy", ".2f"),
}
_COMPARED = "mean sd baseline difference low high p"
_TABLES = {
    "datasets": (
        "Data sets",
        "dataset metric scored_on folds resources training_words sentences words",
    ),
    "scores": (
        "Scores (%)",
        "dataset metric variant seeds mean sd published baseline difference low high p",
    ),
    "sweep": ("Sweep, on dev (%)", "dataset variant setting value runs dev_score sd selected"),
    "training": (
        "At the best epoch",
        "dataset variant epochs best_epoch train_loss dev_loss train_score dev_score",
    ),
    "curves": ("By epoch", "dataset variant epoch runs train_loss dev_loss train_score dev_score"),
    "frequency": ("Accuracy on the word (%)", f"dataset frequency words variant {_COMPARED}"),
    "neighbours": (
        "Accuracy on its neighbours (%)",
        f"dataset frequency words variant {_COMPARED}",
    ),
    "sentences": ("Sentence accuracy (%)", f"dataset variant {_COMPARED}"),
    "labels": ("Per-label scores (%)", "dataset label support variant precision recall f1"),
    "confusions": ("Most common confusions", "dataset gold predicted variant errors"),
    "disagreements": ("Sentences that differ", "dataset variant baseline gained lost"),
    "tightness": ("Mean tightness", f"dataset variant {_COMPARED}"),
    "tightness_by_tag": ("Tightness by tag", "dataset variant tag words tightness"),
    "parsing": ("Attachment scores (%)", f"dataset measure variant {_COMPARED}"),
    "attack": ("Score under attack (%)", f"dataset alpha variant {_COMPARED}"),
    "noise": ("Score under noise (%)", f"dataset noise changed variant {_COMPARED}"),
    "calibration": ("Expected calibration error (%)", f"dataset variant {_COMPARED}"),
    "reliability": ("Reliability (%)", "dataset variant bin words confidence accuracy"),
}
TABLE_NAMES = [name + suffix for name in _TABLES for suffix in ("", "_averages")]
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        # Braces keep these from forming ligatures, or an argument of the \\ before them.
        **{character: "{" + character + "}" for character in "[]*-,"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
    }
)


@dataclass(frozen=True)
class TableColumn:
    """How to show one key of a table's rows."""

    key: str
    heading: str
    number_format: str | None

    def show(self, row: Row) -> str:
        value = row[self.key]
        if value is None:
            return ""
        if self.key == "group":
            return _group_name(row)
        if self.key == "metric":
            return METRIC_NAMES[value]
        if self.key == "p" and value < 0.001:
            return "<0.001"
        return format(value, self.number_format or "")


@dataclass(frozen=True)
class Table:
    """Rows of results.json, with a title and the columns to show."""

    name: str
    title: str
    columns: list[TableColumn]
    rows: list[Row]

    def of(self, dataset: str) -> "Table":
        columns = [column for column in self.columns if column.key != "dataset"]
        return replace(
            self, columns=columns, rows=[r for r in self.rows if r["dataset"] == dataset]
        )

    def cells(self, row: Row) -> list[str]:
        return [column.show(row) for column in self.columns]

    def tidied(self) -> "Table":
        """For reading: without empty columns, nor a baseline column that says only the obvious."""
        hidden = {c.key for c in self.columns if all(row[c.key] is None for row in self.rows)}
        if len({row.get("baseline") for row in self.rows} - {None}) == 1:
            hidden.add("baseline")
        return replace(self, columns=[c for c in self.columns if c.key not in hidden])


def make_tables(results: dict[str, Any]) -> dict[str, Table]:
    """The tables that have rows in the contents of a results.json."""
    found = {"datasets": results["datasets"], **results["tables"]}
    tables = {}
    for name in TABLE_NAMES:
        if rows := found.get(name):
            title, keys = _TABLES[name.removesuffix("_averages")]
            if name.endswith("_averages"):
                title, keys = f"{title}, averaged", f"group {keys}"
            columns = [_column(key, name) for key in keys.split() if key in rows[0]]
            tables[name] = Table(name, title, columns, rows)
    return tables


def _column(key: str, table: str) -> TableColumn:
    heading, number_format = _COLUMNS[key]
    if number_format and table.startswith("tightness"):  # Cosines, where others have percentages.
        number_format = number_format.replace(".2f", ".3f")
    return TableColumn(key, heading, number_format)


def _group_name(row: Row) -> str:
    count = len(row["datasets"])
    name = f"all {count}" if row["group"] == "all" else f"{count} {row['group']}"
    details = [f"{row['train_share'] * 100:g}% of train"] * (row["train_share"] != 1)
    details += ["dev"] * (row["scored_on"] == "dev") + ["folds"] * (row["scored_on"] == "folds")
    details += ["spans"] * (row["metric"] == "f1")
    return name + (f" ({', '.join(details)})" if details else "")


def to_csv(table: Table) -> bytes:
    """With a byte order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(column.key for column in table.columns)
    writer.writerows([_csv_cell(column, row) for column in table.columns] for row in table.rows)
    return text.getvalue().encode("utf-8-sig")


def to_latex(table: Table) -> bytes:
    columns = table.tidied().columns
    alignment = "".join("r" if column.number_format else "l" for column in columns)
    lines = [
        f"% {table.title}. Needs \\usepackage{{booktabs}}.",
        f"\\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(column.heading.translate(_LATEX) for column in columns) + r" \\",
        r"\midrule",
        *(" & ".join(_latex_cell(c, row) for c in columns) + r" \\" for row in table.rows),
        r"\bottomrule",
        "\\end{tabular}\n",
    ]
    return "\n".join(lines).encode()


def to_text(table: Table) -> str:
    table = table.tidied()
    rows = [[column.heading for column in table.columns], *map(table.cells, table.rows)]
    return aligned(rows, [not column.number_format for column in table.columns])


def _csv_cell(column: TableColumn, row: Row) -> Any:
    if column.number_format:
        return row[column.key]
    text = column.show(row)
    return "'" + text if _FORMULA.match(text) else text


def _latex_cell(column: TableColumn, row: Row) -> str:
    text = column.show(row)
    if column.number_format:
        return f"${text.replace(',', '{,}')}$" if text else ""
    return printable(text).translate(_LATEX)
