"""What is installed, and where the shipped configs and the sample corpus are."""

import importlib.util
from pathlib import Path

CONFIGS = Path("training_configs")
SAMPLE = Path("fixtures", "sample")
MISSING_ALLENNLP = """\
This needs AllenNLP, which is not fully installed; without it, only an export (tagger.zip) can be
used. Its pins are too old for pip to resolve on Python 3.11 and 3.12, so installing takes two
steps, where SOURCE is this project's checkout, wheel or git URL:

    pip install SOURCE && pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1
"""


def has_allennlp() -> bool:
    return all(map(importlib.util.find_spec, ("allennlp", "allennlp_models")))


def shipped_root() -> Path:
    """The folder that holds CONFIGS and SAMPLE: inside an installed wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "shipped" if (package / "shipped").is_dir() else package.parent
