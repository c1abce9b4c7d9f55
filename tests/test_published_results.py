import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_result_pages_match_the_committed_scores():
    pages = runpy.run_path(str(ROOT / "scripts" / "publish_results.py"))["pages"]()
    assert {path.name for path in pages} == {"results.md", "replication.md"}
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/results"
