from statistics import fmean

import pytest

from at_allennlp.errors import InputError
from at_allennlp.report.datasets import PUBLISHED_UD

WRONG = ("N N", "N V")


def test_plain_runs_are_grouped_by_config_less_seeds(make_run, results_of, pick):
    whole = {"model": {"dropout": 0.5, "character_encoder": {"size": 5, "type": "lstm"}}}
    ablated = {"model": {"dropout": 0.5, "character_encoder": None}}
    make_run(adversary={"alpha": 0.05}, config=whole)
    make_run(adversary={"alpha": 0.05}, config=whole, seed=2)
    make_run(adversary={"alpha": 0.1}, config=whole)
    make_run(adversary={"alpha": 0.05}, config=ablated)
    make_run(config=ablated)
    make_run(config=whole)
    make_run(config={"model": {**whole["model"], "dropout": 0.2}})
    assert pick(results_of()["tables"]["scores"], "variant", "seeds", "baseline") == [
        ("baseline", 1, None),
        ("adversarial (alpha=0.05)", 2, "baseline"),
        ("adversarial (alpha=0.1)", 1, "baseline"),
        ("adversarial (alpha=0.05, no character_encoder)", 1, "baseline (no character_encoder)"),
        ("baseline (no character_encoder)", 1, "baseline"),
        ("baseline (dropout=0.2)", 1, "baseline"),
    ]


def test_a_value_that_depends_on_size_is_one_setting(make_run, results_of, pick):
    make_run(config={"model": {"dropout": {"small": 0.3, "large": 0.2}}})
    make_run(config={"model": {"dropout": 0.5}})
    names = pick(results_of()["tables"]["scores"], "variant")
    assert names == [("baseline",), ("baseline (dropout=0.5)",)]


def test_the_baseline_can_be_named(make_run, results_of, pick):
    make_run(WRONG, adversary={"perturbation": {"type": "random"}})
    make_run(adversary={"perturbation": {"type": "gradient"}})
    assert results_of()["answer"][0].startswith("Nothing is compared")
    rows = results_of(baseline="adversarial (perturbation=random)")["tables"]["scores"]
    assert pick(rows, "variant", "difference")[1] == ("adversarial (perturbation=gradient)", 25)
    with pytest.raises(InputError, match="one of: 'adversarial .perturbation=random.'"):
        results_of(baseline="random")


@pytest.mark.parametrize("other", [{"words": ["a b", "c d"]}, {"gold": ["N V", "V V"]}])
@pytest.mark.parametrize("fold", [None, {"index": 0, "count": 2}])
def test_runs_on_different_sentences_are_never_paired(make_run, results_of, pick, other, fold):
    make_run(fold=fold)
    make_run(adversary={}, fold=fold, **other)
    results = results_of()
    assert pick(results["tables"]["scores"], "dataset", "p") == [("toy", None), ("toy #2", None)]
    assert any("are not compared" in note for note in results["notes"])


def test_folds_are_pooled_not_averaged(make_run, results_of, pick):
    folds = [{"index": index, "count": 3} for index in range(3)]
    for seed, adversary, first in [(1, None, "V"), (2, None, "V"), (1, {}, "N")]:
        make_run([first], ["N"], fold=folds[0], seed=seed, adversary=adversary)
        make_run(["N V N"], ["N V N"], fold=folds[1], seed=seed, adversary=adversary)
    make_run(["V"], ["V"], fold=folds[2])
    results = results_of()
    assert pick(results["tables"]["scores"], "seeds", "mean") == [(2, 75), (1, 100)]
    assert pick(results["datasets"], "scored_on", "folds", "words") == [("folds", 2, 4)]
    assert pick(results["runs"], "seed", "fold", "score")[:2] == [(1, 0, 0), (1, 1, 100)]
    assert "scored on 2 of its 3 folds" in results["notes"][1]
    assert "run06 is left out" in results["notes"][2]


def test_a_repeated_seed_is_not_a_second_seed(make_run, results_of):
    first, again = make_run(), make_run()
    results = results_of(first, first / "model.tar.gz", again)
    assert results["tables"]["scores"][0]["seeds"] == 1
    assert results["notes"][0].startswith("One seed cannot show")
    assert results["notes"][1:] == ["The run run01 is left out: it repeats run00's seed."]


def test_without_a_test_set_dev_is_scored_and_labelled(make_run, results_of, pick):
    make_run(split="validation")
    make_run(adversary={})
    results = results_of()
    assert pick(results["datasets"], "dataset", "scored_on") == [
        ("toy (dev)", "dev"),
        ("toy", "test"),
    ]
    assert "Scored on dev" in results["notes"][1]


def test_a_sweeps_losers_have_dev_scores_only(make_run, results_of, pick):
    for index, chosen in enumerate([0.01, 0.1]):
        shared = {"fold": {"index": index, "count": 2}}
        make_run(study={"variant": "plain"}, **shared)
        for alpha in (0.01, 0.1):
            labels = {"variant": "at", "sweep": {"alpha": alpha}, "selected": alpha == chosen}
            folder = make_run(adversary={"alpha": alpha}, study=labels, dev=alpha, **shared)
            if alpha != chosen:
                (folder / "analysis_cache.json.gz").unlink()  # So loading it would fail.
    results = results_of()
    assert pick(results["tables"]["scores"], "variant", "baseline") == [
        ("plain", None),
        ("at", "plain"),
    ]
    sweep = pick(results["tables"]["sweep"], "value", "runs", "dev_score", "selected")
    assert sweep == [(0.01, 2, 1, 1), (0.1, 2, 10, 1)]
    assert [run["score"] for run in results["runs"] if not run["selected"]] == [None, None]


def test_published_figures_need_the_papers_data_and_method(make_run, results_of, pick):
    romanian = {"name": "ud-1.2/ro", "release": "1.2"}
    make_run(**romanian)
    make_run(adversary={"perturbation": {"type": "gradient"}}, **romanian)
    make_run(adversary={"perturbation": {"type": "random"}}, **romanian)
    make_run(train_share=0.5, **romanian)
    make_run(fold={"index": 0, "count": 2}, **romanian)
    make_run(["a"], ["a"], config={"dataset_reader": {"tag_column": "xpos"}}, **romanian)
    published = [row["published"] for row in results_of()["tables"]["scores"]]
    assert published == [91.24, 91.46, None, None, None, None]


def test_folders_that_are_no_finished_runs(make_run, results_of, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        results_of(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no run"):
        results_of(tmp_path)
    finished, unfinished = make_run(), make_run()
    (unfinished / "model.tar.gz").unlink()
    assert "run01 is left out: it has not finished" in results_of()["notes"][-1]
    with pytest.raises(InputError, match="has not finished"):
        results_of(unfinished)
    (finished / "metrics.json").write_text("{")
    with pytest.raises(InputError, match="metrics.json is damaged"):
        results_of(finished)
    (finished / "data.json").unlink()
    with pytest.raises(InputError, match="has no data.json"):
        results_of(finished)


def test_a_file_called_train_is_named_after_its_folder(make_run, results_of, pick):
    files = {"train": [{"path": "/data/wnut17/train.conll", "sha256": "0"}]}
    make_run(name="train", files=files)
    assert pick(results_of()["datasets"], "dataset") == [("wnut17",)]


@pytest.mark.parametrize(
    "languages, means",
    [
        ("bg cs da de en es eu fa fi fr he hi hr id it nl no pl pt sl sv", (96.45, 96.65)),
        ("el et ga hu ro ta", (91.20, 91.55)),
    ],
)
def test_the_languages_add_up_to_the_papers_averages(languages, means):
    pairs = [PUBLISHED_UD[code] for code in languages.split()]
    assert tuple(map(fmean, zip(*pairs))) == pytest.approx(means, abs=0.006)


def test_chunking_has_a_published_figure_on_its_whole_test_set(make_run, results_of):
    for sentences in (2012, 200):
        make_run(["B-NP"] * sentences, ["B-NP"] * sentences, name="conll2000", scheme="IOB2")
    assert [row["published"] for row in results_of()["tables"]["scores"]] == [95.18, None]


@pytest.mark.parametrize("second, folds", [("c d", [2]), ("a b", [1, 1])])
def test_two_releases_folds_are_pooled_unless_they_overlap(make_run, results_of, second, folds):
    make_run(["N V"], ["N V"], ["a b"], fold={"index": 0, "count": 2})
    make_run(["N V"], ["N V"], [second], fold={"index": 1, "count": 2}, grouped=True)
    assert [row["folds"] for row in results_of()["datasets"]] == folds
