"""Draw each system's score against its speed, from docs/results/comparison.json."""

import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

RECORD = Path(__file__).resolve().parents[1] / "docs" / "results" / "comparison.json"
TITLES = {
    "parts_of_speech": "French parts of speech, accuracy",
    "trees": "French trees, LAS",
    "entities": "Danish entities, F1",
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
# A name's offset in points, and its alignment. Those that lie close to another move aside.
ABOVE, BELOW, RIGHT = ((0, 7), "center"), ((0, -15), "center"), ((6, -6), "left")
PLACES = {"spacy": BELOW, "transformers": BELOW, "crf_tagger": RIGHT}


def draw_task(axes: Any, systems: dict[str, dict[str, float]]) -> None:
    for name, figures in systems.items():
        point = figures["words_per_second"], figures["score"]
        colour, marker = ("#0b5cad", "D") if name in OURS else ("#555555", "o")
        axes.plot(*point, marker, color=colour)
        offset, side = PLACES.get(name, ABOVE)
        axes.annotate(NAMES[name], point, offset, textcoords="offset points", ha=side, color=colour)
    axes.set(xscale="log", xlim=(60, 600_000), xlabel="Words a second")
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    axes.margins(y=0.15)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    tasks = json.loads(RECORD.read_bytes())
    figure = Figure(figsize=(3.8 * len(tasks), 3.8), layout="constrained")
    for axes, (name, task) in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks.items()):
        draw_task(axes, task["systems"])
        axes.set_title(TITLES[name])
    figure.savefig(RECORD.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
