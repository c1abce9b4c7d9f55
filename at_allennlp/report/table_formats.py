"""Tables as CSV, LaTeX and terminal text. In each, the user's labels stay mere text."""

import csv
import io
import re
from typing import Any

from at_allennlp.formats.terminal import printable, side_by_side
from at_allennlp.report.tables import Row, Table, TableColumn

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
    return side_by_side(
        [
            ([column.heading, *map(column.show, table.rows)], bool(column.number_format))
            for column in table.tidied().columns
        ]
    )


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
