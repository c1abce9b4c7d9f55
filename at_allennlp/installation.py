"""Where the shipped configs and the sample corpus are."""

from pathlib import Path

CONFIGS = Path("training_configs")
SAMPLE = Path("fixtures", "sample")


def shipped_root() -> Path:
    """The folder that holds CONFIGS and SAMPLE: inside an installed wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    return package / "shipped" if (package / "shipped").is_dir() else package.parent
