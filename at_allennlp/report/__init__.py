"""From finished runs to a report: `analyze` is what `at-allennlp analyze` does."""

from collections.abc import Sequence
from pathlib import Path

from at_allennlp.errors import InputError
from at_allennlp.formats.terminal import printable
from at_allennlp.report.collect import observe_runs
from at_allennlp.report.datasets import group_datasets
from at_allennlp.report.results import build_results
from at_allennlp.report.runs import find_runs
from at_allennlp.report.tables import make_tables, to_text
from at_allennlp.report.writing import write_report


def analyze(
    runs: Sequence[Path],
    output: Path,
    *,
    parsing: bool = False,
    baseline: str | None = None,
    workers: int = 1,
    parser_epochs: int = 12,
    column: str | None = None,
    packages: Sequence[str] = (),
) -> None:
    """Write the report on the runs in or under `runs` into `output`, and print its scores.

    `column` is the one to report on, by default the first. `packages` hold parts of your own.
    """
    output = Path(output)
    for flag, value in (("--workers", workers), ("--parser-epochs", parser_epochs)):
        if value < 1:
            raise InputError(f"{flag} is {value}; it must be 1 or more.")
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Name a folder for the report, new or existing.")
    notes: list[str] = []
    datasets = group_datasets(find_runs(runs, notes, column), baseline, notes)
    output.mkdir(parents=True, exist_ok=True)  # If this must fail, then before the slow part.

    scored = [run for dataset in datasets for variant in dataset.variants for run in variant.runs]
    cache = output / "cache"
    observed = observe_runs(scored, cache, workers, packages)
    results = build_results(datasets, observed, notes, parser_epochs if parsing else None, cache)
    write_report(results, output)

    tables = make_tables(results)
    paragraphs = [to_text(tables[name]) for name in ("scores", "scores_averages") if name in tables]
    sentences = [results["answer"][0], *results["notes"]] + [
        f"Parsing is not applicable to {entry['dataset']}: {entry['reason']}."
        for entry in results["not_applicable"]
        if entry["analysis"] == "parsing"
    ]
    paragraphs.append("\n".join(map(printable, sentences)))
    print(*paragraphs, f"The report is {output / 'report.html'}", sep="\n\n")
