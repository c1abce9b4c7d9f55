import base64
import csv
import json
import re
from xml.etree import ElementTree

from at_allennlp.report import analyze, plots
from at_allennlp.report.tables import make_tables, to_csv, to_latex

MARKUP, FORMULA, TEX = "<script>alert(1)</script>", "=1+1", r"_$\bad{50%}$"


def svg_text(content):
    return " ".join(ElementTree.fromstring(content).itertext())


def test_the_files_of_a_report_keep_the_users_text_as_text(make_run, tmp_path, capsys):
    gold = [f"{FORMULA} {TEX}", f"{MARKUP} {TEX}"]
    points = {"trained": {TEX: {"words": 2, "tightness": 0.5, "points": [[0, 1], [1, 0]]}}}
    data = {"gold": gold, "words": [f"{MARKUP} b", "c d"], "clusters": points}
    name = {"dataset": f"../{MARKUP}\x1b"}
    make_run([f"{TEX} {TEX}", gold[1]], study={"variant": "plain", **name}, **data)
    make_run(gold, adversary={}, study={"variant": TEX, **name}, **data)
    output = tmp_path / "report"
    (output / "tables").mkdir(parents=True)
    (output / "results.json").write_text('{"datasets": []}')
    for file in ("parsing.csv", "mine.csv"):
        (output / "tables" / file).touch()
    analyze([tmp_path / "runs"], output)

    page = (output / "report.html").read_text("utf-8")
    assert "<script" not in page and "<mark>&lt;script&gt;" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert len(re.findall("<h2", page)) == 8
    images = [svg_text(base64.b64decode(image)) for image in re.findall('base64,(.*?)"', page)]
    assert len(images) == 6 and all(TEX in image for image in images)
    pdfs = list((output / "plots").iterdir())
    assert len(pdfs) == 6 and all(pdf.read_bytes().startswith(b"%PDF") for pdf in pdfs)

    with open(output / "tables/labels.csv", encoding="utf-8-sig", newline="") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"'=1+1", MARKUP, TEX}
    latex = (output / "tables/labels.tex").read_text("utf-8")
    assert r"\_\$\textbackslash{}bad\{50\%\}\$" in latex and TEX not in latex
    results = json.loads((output / "results.json").read_bytes())
    expected = {f"{table}.{kind}" for table in make_tables(results) for kind in ("csv", "tex")}
    assert {path.name for path in (output / "tables").iterdir()} == expected | {"mine.csv"}
    terminal = capsys.readouterr().out
    assert "75.00" in terminal and "+25.00" in terminal and "\x1b" not in terminal


def test_negative_numbers_stay_numbers(make_run, results_of):
    make_run()
    make_run(["N N", "N V"], adversary={})
    table = make_tables(results_of())["scores"]
    assert b",baseline,-25.0," in to_csv(table)
    assert b"& $-25.00$ &" in to_latex(table)


def test_sweeps_are_plotted_from_the_results_alone(make_run, results_of):
    for share, tags in [(0.5, ["N N", "N V"]), (1.0, ["N V", "N V"])]:
        make_run(tags, study={"variant": "plain"}, train_share=share)
        for alpha, dev in [(0.01, 0.25), (0.1, 0.75)]:
            labels = {"variant": "at", "sweep": {"alpha": alpha}, "selected": alpha == 0.1}
            make_run(tags, adversary={"alpha": alpha}, study=labels, train_share=share, dev=dev)
    results = json.loads(json.dumps(results_of()))
    del results["examples"], results["cluster_points"]
    shares = plots.draw(results, "train_share").axes[0].lines[0]
    assert shares.get_xydata().tolist() == [[100, 100], [50, 75]]
    swept, unswept = plots.draw(results, "sweep", "toy").axes[0].lines
    assert (list(swept.get_ydata()), list(unswept.get_ydata())) == ([25, 75], [50, 50])
    assert plots.draw(results, "clusters", "toy") is None
