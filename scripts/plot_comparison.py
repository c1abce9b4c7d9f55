"""Draw each system's score against its speed, from docs/results/comparison.json."""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

RECORD = Path(__file__).resolve().parents[1] / "docs" / "results" / "comparison.json"
TITLES = {
    "parts_of_speech": "Parts of speech, accuracy",
    "trees": "Trees, LAS",
    "entities": "Entities, F1",
}
NAMES = {
    "fast": "Ours, fast",
    "contextual": "Ours, contextual",
    "spacy": "spaCy",
    "crfsuite": "CRFsuite",
    "udpipe": "UDPipe 1.4",
    "crf_tagger": "crf_tagger",
    "transformers": "XLM-R, fine-tuned",
}
OURS = ("fast", "contextual")
NAMED_BELOW = ("spacy", "transformers")  # as each lies close to another


def draw_task(axes: Any, systems: dict[str, dict[str, float]]) -> None:
    for name, figures in systems.items():
        point = figures["words_per_second"], figures["score"]
        colour, marker = ("#0b5cad", "D") if name in OURS else ("#555555", "o")
        axes.plot(*point, marker, color=colour)
        offset = 0, -15 if name in NAMED_BELOW else 7
        axes.annotate(
            NAMES[name], point, offset, textcoords="offset points", ha="center", color=colour
        )
    axes.set(xscale="log", xlim=(100, 500_000), xlabel="Words a second")
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    axes.margins(y=0.15)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    tasks = json.loads(RECORD.read_bytes())
    figure = Figure(figsize=(3 + 3.5 * len(tasks), 3.8), layout="constrained")
    for axes, (name, task) in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks.items()):
        draw_task(axes, task["systems"])
        axes.set_title(f"{TITLES[name]}, from {task['words']['train']:,} words")
    figure.savefig(RECORD.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
