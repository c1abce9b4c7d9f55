import json

import pytest

GOLD = ["N V"] * 20


def with_errors(count):
    return ["N N"] * count + GOLD[count:]


def test_the_tables_of_a_tiny_comparison(make_run, results_of, pick):
    shared = {"gold": ["N V", "N V _"], "words": ["dogs purr", "cats bark loudly"]}
    make_run(["N N", "V V N"], epochs=[(4, 6), (2, 5)], **shared)
    make_run(["N N", "N V N"], epochs=[(2, 4)], seed=2, **shared)
    make_run(["N V", "N V N"], adversary={}, **shared)
    results = results_of()

    def column(table, *keys, variant="baseline"):
        return pick([r for r in results["tables"][table] if r["variant"] == variant], *keys)

    assert column("scores", "mean", "sd") == [pytest.approx((62.5, 25 / 2**0.5))]
    assert column("scores", "difference", variant="adversarial") == [(37.5,)]
    assert column("curves", "runs", "train_loss", "dev_loss") == [(2, 3, 5), (1, 2, 5)]
    assert column("training", "epochs", "best_epoch", "dev_loss") == [(1.5, 1, 5)]
    assert column("frequency", "frequency", "words", "mean") == [("0", 2, 25), ("1-9", 2, 100)]
    assert column("neighbours", "frequency", "words", "mean") == [("0", 3, 100), ("1-9", 2, 25)]
    assert column("sentences", "mean") == [(25,)]
    assert column("labels", "label", "support", "recall") == [("N", 2, 75), ("V", 2, 50)]
    assert column("confusions", "gold", "predicted", "errors") == [("V", "N", 1), ("N", "V", 0.5)]
    assert column("disagreements", "gained", "lost", variant="adversarial") == [(1, 0)]
    assert column("attack", "alpha", "mean")[::5] == [(0, 62.5), (0.2, 0)]
    assert column("noise", "noise", "changed", "mean") == [("none", 0, 62.5), ("typos", 25, 0)]
    assert column("calibration", "mean") == [(27.5,)]
    assert column("reliability", "words", "confidence", "accuracy") == [(4, 90, 62.5)]
    assert pick(results.pop("examples"), "right", "words", "wrong_tags") == [
        ("adversarial", ["dogs", "purr"], ["N", "N"])
    ]
    assert not any(word in json.dumps(results) for word in ("dogs", "purr", "cats", "bark"))


def test_spans_are_scored_by_f1(make_run, results_of, pick):
    make_run(["B-X O O B-Y"], ["B-X I-X O B-Y"], scheme="IOB2")
    assert pick(results_of()["tables"]["scores"], "metric", "mean") == [("f1", 50)]


def test_tightness_is_the_mean_over_tags_and_a_frozen_table_has_none(make_run, results_of, pick):
    def stage(*figures):
        return {t: {"words": 2, "tightness": f, "points": []} for t, f in zip("NV", figures)}

    make_run(clusters={"initial": stage(0, 0.2), "trained": stage(0.2, 0.4)})
    make_run(clusters={"initial": stage(0, 0.2), "trained": stage(0.2, 0.8)}, adversary={})
    make_run(config={"model": {"frozen": True}})
    results = results_of()
    assert pick(results["tables"]["tightness"], "variant", "mean", "difference") == [
        ("(initial)", 0.1, None),
        ("baseline", 0.3, None),
        ("adversarial", 0.5, 0.2),
    ]
    assert pick(results["not_applicable"], "analysis", "variant") == [
        ("tightness", "baseline (frozen=true)")
    ]


def test_averages_over_rich_and_poor_data_sets(make_run, results_of, pick):
    for name, words, errors in [("a", 60_000, 2), ("b", 60_000, 4), ("c", 9, 6), ("d", 9, 12)]:
        data = {"name": name, "train": "x " * words, "words": [f"{name} {name}"] * 20}
        make_run(with_errors(errors), GOLD, **data)
        make_run(GOLD, GOLD, adversary={}, **data)
    make_run(["B-X"], ["B-X"], scheme="IOB2", name="e")
    results = results_of()
    rows = [row for row in results["tables"]["scores_averages"] if row["baseline"]]
    assert pick(rows, "group", "difference") == [("rich", 7.5), ("poor", 22.5), ("all", 15)]
    # The error of a mean of 20 sentences, k of them 50 points better; then of a mean of four.
    variance = sum(50**2 * k * (20 - k) / (20 * 20 * 19) for k in (2, 4, 6, 12)) / 16
    assert rows[2]["high"] - 15 == pytest.approx(2 * variance**0.5, rel=0.05)
    assert "on average over 4 data sets: 100.00 against 85.00" in results["answer"][0]


@pytest.mark.parametrize(
    "baseline_errors, errors, verdict",
    [
        (10, 0, "“adversarial” is significantly better than “baseline” on toy: 100.00 against 75"),
        (0, 10, "“adversarial” is significantly worse than “baseline”"),
        (1, 0, "There is too little data to tell “adversarial” from “baseline”"),
    ],
)
def test_the_answer(make_run, results_of, baseline_errors, errors, verdict):
    for seed in (1, 2):
        make_run(with_errors(baseline_errors), GOLD, seed=seed)
        make_run(with_errors(errors), GOLD, adversary={}, seed=seed)
        (sentence,) = results_of()["answer"]
        assert sentence.startswith(verdict)
        assert ("one seed" in sentence) == (seed == 1)


def test_a_narrow_interval_around_zero_is_no_significant_difference(make_run, results_of):
    gold = ["N V"] * 200
    make_run(["N N", *gold[1:]], gold)
    make_run(gold, gold, adversary={})
    assert results_of()["answer"][0].startswith("There is no significant difference")


@pytest.mark.parametrize("last", [0, 1])
def test_runs_that_peaked_at_their_last_epoch_are_still_improving(make_run, results_of, last):
    for seed in (1, 2):
        make_run(last_epoch=last, seed=seed)
    notes = " ".join(results_of()["notes"])
    assert ("still improving" in notes) == ("2 of 2 runs" in notes) == (last == 0)


def test_disagreements_go_by_the_majority_of_seeds_clearest_first(make_run, results_of, pick):
    shared = {"gold": ["N"] * 4, "words": list("abcd")}
    for seed, (plain, trained) in enumerate([("VNVN", "NNNV"), ("VNVN", "NNNV"), ("NVVN", "VNNV")]):
        make_run(plain, seed=seed, **shared)
        make_run(trained, seed=seed, adversary={}, **shared)
    assert pick(results_of()["examples"], "right", "words") == [
        ("adversarial", ["c"]),
        ("adversarial", ["a"]),
        ("baseline", ["d"]),
    ]
