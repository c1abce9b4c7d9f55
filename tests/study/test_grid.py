import json
from collections import Counter
from pathlib import Path

import pytest

import at_allennlp.plugin  # noqa: F401
from at_allennlp.errors import InputError
from at_allennlp.files import write_json
from at_allennlp.study import grid
from at_allennlp.study.definition import cross_validation_study, read_study
from at_allennlp.study.folder import StudyFolder, check_data, identify
from at_allennlp.study.runner import select, worker_devices
from at_allennlp.study.worker import worker_settings
from at_allennlp.training.settings import read_config

STUDIES = Path(__file__).parents[2] / "training_configs" / "studies"
SAMPLE = str(STUDIES.parent / "sample_at.jsonnet")
BASE = {
    "corpus": {"type": "files", "train": "train.tsv", "test": "test.tsv"},
    "dataset_reader": {"type": "column_tags"},
    "model": {"dropout": 0.5},
    "trainer": {"num_epochs": 10, "callbacks": [{"type": "adversarial", "alpha": 0.05}]},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("UD_DIR", "PTB_DIR"):
        monkeypatch.delenv(variable, raising=False)
    Path("base.json").write_text(json.dumps(BASE))
    Path("train.tsv").write_text("a\tX\n\n")
    Path("test.tsv").write_text("b\tX\n\n")


def study(command_line="", **content):
    Path("study.json").write_text(json.dumps({"base": "base.json", "seeds": [1], **content}))
    return read_study(Path("study.json"), command_line)


def runs(command_line="", **content):
    return grid.expand(study(command_line, **content))


def digests(command_line="", **content):
    return {str(run): each.digest for run, each in identify(runs(command_line, **content)).items()}


def jobs(**content):
    folder = StudyFolder(Path("out"))
    folder.create()
    return folder.place(runs(**content))


def test_runs_go_seed_by_seed_and_only_adversarial_variants_sweep_alpha():
    expanded = runs(seeds=[7, 8], sweep={"alpha": [0.01, 0.1]})
    assert [str(run) for run in expanded] == [
        "data baseline seed=7",
        "data adversarial alpha=0.01 seed=7",
        "data adversarial alpha=0.1 seed=7",
        "data baseline seed=8",
        "data adversarial alpha=0.01 seed=8",
        "data adversarial alpha=0.1 seed=8",
    ]
    assert [run.config["trainer"]["callbacks"] for run in expanded[:3]] == [
        [],
        [{"type": "adversarial", "alpha": 0.01}],
        [{"type": "adversarial", "alpha": 0.1}],
    ]
    assert [expanded[4].config[f"{each}_seed"] for each in ("random", "numpy", "pytorch")] == [
        8
    ] * 3


def test_overrides_apply_from_study_to_data_set_to_command_line_to_variant():
    def setting(names, value):
        return {f"model.{name}": value for name in names}

    [run] = runs(
        json.dumps({"seeds": [5], **setting("cd", "command line")}),
        overrides=setting("abcd", "study"),
        datasets={"one": {"overrides": setting("bcd", "data set")}},
        variants={"baseline": {"overrides": setting("d", "variant")}},
    )
    assert run.seed == 5
    assert [run.config["model"][name] for name in "abcd"] == [
        "study",
        "data set",
        "command line",
        "variant",
    ]


def test_variants_have_their_own_base_and_comparison():
    Path("other.json").write_text(json.dumps({**BASE, "model": {"dropout": 0.1}}))
    variants = {
        "baseline": {},
        "middle": {},
        "other": {"base": "other.json", "compare_with": "middle"},
        "unwanted": {},
    }
    expanded = grid.expand(study(variants=variants).narrowed(None, ["other"]))
    assert [(run.variant, run.baseline, run.config["model"]["dropout"]) for run in expanded] == [
        ("baseline", "baseline", 0.5),
        ("middle", "baseline", 0.5),
        ("other", "middle", 0.1),
    ]


def test_null_leaves_a_data_set_out():
    expanded = runs('{"datasets.a": null}', datasets={"a": {}, "b": {}})
    assert {run.dataset for run in expanded} == {"b"}


@pytest.mark.parametrize(
    "command_line, content, message",
    [
        ("", {"seed": [1]}, "key seed. The nearest real key is seeds"),
        ("{seed: [1]}", {}, "Did you mean 'seeds'"),
        ("{seeds: ", {}, "not valid Jsonnet"),
        ("", {"seeds": 3}, "must be a list"),
        ("", {"seeds": [1, 1]}, "list different numbers"),
        ("", {"sweep": {"train_share": [50]}}, "at most 1"),
        ("", {"sweep": {"dropout": [0.1]}}, "Nothing reads the key sweep.dropout"),
        ("", {"base": "absent.json"}, "absent.json: there is no such file"),
        ("", {"datasets": ["ro"]}, "datasets is .*; it must be an object"),
        ("", {"datasets": {"a": {"train": "train.tsv"}}}, "no test set"),
        ("", {"datasets": {"a": {"folds": 1}}}, "2 folds or more"),
        ("", {"datasets": {"a": {"folds": 2, "test": "test.tsv"}}}, "would be ignored"),
        ("", {"variants": {"a": {}}}, "compared with 'baseline', which is not a variant"),
        ("", {"variants": {"baseline": {"model.dropout": 0}}}, "go under `overrides`"),
        ("", {"variants": {"baseline": {}, "same": {}}}, "same config and data"),
        ("", {"overrides": {"modle.dropout": 0}}, "cannot set 'modle.dropout'"),
        ("{'trainer.callbacks': []}", {"sweep": {"alpha": [1]}}, "no variant has the adversarial"),
        (
            "",
            {"variants": {"baseline": {}, "b": {"overrides": {"corpus.test": "train.tsv"}}}},
            "tested on other data",
        ),
    ],
)
def test_a_mistake_is_named(command_line, content, message):
    with pytest.raises(InputError, match=message):
        digests(command_line, **content)


def test_all_missing_data_is_listed_together():
    datasets = {
        "fine": {},
        "mine": {"train": "absent.tsv", "folds": 2},
        "vectors": {"overrides": {"model.pretrained_file": "absent.vec"}},
        "wsj": {"corpus": {"type": "ptb"}},
    }
    with pytest.raises(InputError) as error:
        check_data(runs(datasets=datasets, seeds=[1, 2]))
    lines = [line.strip() for line in str(error.value).splitlines()[1:]]
    assert len(lines) == 3
    for line, start in zip(lines, ["mine: absent.tsv", "vectors: absent.vec", "wsj: PTB_DIR"]):
        assert line.startswith(start)


def test_identity_ignores_the_rest_of_the_study_the_device_and_where_the_data_lies():
    before = digests()
    Path("moved").mkdir()
    for name in ("train.tsv", "test.tsv"):
        Path(name).rename(Path("moved", name))
    after = digests(
        "{'trainer.cuda_device': 1}",
        datasets={"new": {}},
        overrides={"corpus.train": "moved/train.tsv", "corpus.test": "moved/test.tsv"},
        seeds=[2, 1],
        sweep={"alpha": [0.05, 0.1], "train_share": [0.5, 1]},
    )
    assert after["new baseline train_share=1 seed=1"] == before["data baseline seed=1"]
    adversarial = after["new adversarial alpha=0.05 train_share=1 seed=1"]
    assert adversarial == before["data adversarial seed=1"]


@pytest.mark.parametrize("changed", ["train.tsv", "test.tsv", "vectors.txt", "base.json"])
def test_identity_follows_the_config_and_every_file(changed):
    Path("vectors.txt").write_text("a 0.5\n")
    overrides = {"model.pretrained_file": "vectors.txt"}
    before = digests(overrides=overrides)
    Path(changed).write_text(Path(changed).read_text().replace("X", "Y").replace("0.5", "0.4"))
    assert set(digests(overrides=overrides).values()).isdisjoint(before.values())


def test_a_null_path_is_not_the_corpus_s_own_split():
    overrides = {"corpus.validation": "test.tsv"}
    held_out = digests("{validation_data_path: null}", overrides=overrides)
    assert set(digests(overrides=overrides).values()).isdisjoint(held_out.values())


def test_any_name_becomes_one_plain_folder():
    names = ["../../up", "a/b", "a b", "-rf", "..", "日本語", "x" * 400, "$(ls) *[?]"]
    datasets = {name: {"overrides": {"model.number": n}} for n, name in enumerate(names)}
    placed = jobs(datasets=datasets)
    for job in placed:
        job.folder.mkdir()
        assert job.folder.name[0].isalnum()
        assert job.folder.name.replace("-", "").replace(".", "").isalnum()
    assert len(list(Path("out/runs").iterdir())) == len(placed) == 2 * len(names)


def test_a_superseded_run_is_set_aside_and_comes_back():
    old = jobs()[0]
    old.folder.mkdir()
    old.write_labels(selected=True)
    folder = StudyFolder(Path("out"))

    assert folder.set_aside_superseded(jobs(seeds=[2])) == 0
    assert folder.set_aside_superseded(jobs(overrides={"model.dropout": 0})) == 1
    assert not old.folder.exists()

    renamed = jobs(datasets={"renamed": {}})
    folder.set_aside_superseded(renamed)
    assert renamed[0].folder == old.folder
    assert (old.folder / "study_run.json").is_file()


def test_a_folder_of_another_format_or_owner_is_refused():
    Path("out/runs").mkdir(parents=True)
    with pytest.raises(InputError, match="no study made"):
        StudyFolder(Path("out"))
    write_json(Path("out/study_folder.json"), {"format_version": 2})
    with pytest.raises(InputError, match="format version 2"):
        StudyFolder(Path("out"))


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_shards_hold_each_run_once_and_even_shares_of_each_variant(count):
    expanded = runs(seeds=[1, 2, 3, 4, 5, 6])
    shards = [grid.shard(expanded, index, count) for index in range(1, count + 1)]
    assert Counter(run for shard in shards for run in shard) == Counter(expanded)
    slow = [sum(run.variant == "adversarial" for run in shard) for shard in shards]
    assert max(slow) - min(slow) <= 1


def test_alpha_is_chosen_by_mean_dev_score_within_each_fold():
    placed = jobs(datasets={"d": {"folds": 2}}, seeds=[1, 2], sweep={"alpha": [0.1, 0.01]})
    # By fold and alpha. In fold 0 the best single run has the worse mean; fold 1 is a tie.
    dev = {(0, 0.01): [0.875, 0.25], (0, 0.1): [0.625, 0.625], (1, 0.01): [0.5] * 2}
    for job in placed:
        score = dev.get((job.run.fold, job.run.sweep.get("alpha")), [0.5] * 2)[job.run.seed - 1]
        decoys = {"test_f1": 1 - score, "best_validation_accuracy": 1 - score}
        job.folder.mkdir()
        write_json(job.folder / "metrics.json", {"best_validation_f1": score, **decoys})
    chosen = Counter((job.run.fold, job.run.sweep.get("alpha")) for job in select(placed))
    assert chosen == {(0, None): 2, (1, None): 2, (0, 0.1): 2, (1, 0.01): 2}


def test_a_mistake_in_any_runs_config_stops_the_study(cli):
    study(base=SAMPLE, variants={"baseline": {}, "short": {"overrides": {"trainer.num_epoch": 1}}})
    status, _, errors = cli("study", "study.json", "-s", "out")
    assert status == 1 and "variant 'short': Nothing reads" in errors
    assert not Path("out").exists()


def test_cpu_workers_see_no_gpu():
    on_cpu, on_gpu = worker_settings(2, on_gpu=False), worker_settings(2, on_gpu=True)
    assert on_cpu["CUDA_VISIBLE_DEVICES"] == "" and "PYTORCH_NVML_BASED_CUDA_CHECK" not in on_cpu
    assert "CUDA_VISIBLE_DEVICES" not in on_gpu


def test_a_dry_run_lists_the_runs_and_writes_nothing(cli):
    study(base=SAMPLE)
    assert cli("study", "study.json", "-s", "out", "--dry-run")[1].splitlines() == [
        "new       data baseline seed=1",
        "new       data adversarial seed=1",
        "2 runs, 2 new",
    ]
    assert not Path("out").exists()


def test_one_file_is_cross_validated_with_its_reader_settings():
    Path("my.v2.tsv").write_text("".join(f"1\tété{n}\tN\tx\n\n" for n in range(6)), "latin-1")
    settings = {"word_column": 2, "tag_column": 3, "encoding": "latin-1"}
    overrides = "{seeds: [1], 'model.subword_vectors': null}"
    expanded = grid.expand(
        cross_validation_study(Path("my.v2.tsv"), overrides, folds=3, **settings)
    )
    assert [(run.dataset, run.variant, run.config["fold"]) for run in expanded] == [
        ("my.v2", variant, {"index": index, "count": 3})
        for index in range(3)
        for variant in ("baseline", "adversarial")
    ]
    for run in expanded:
        assert settings.items() <= run.config["dataset_reader"].items()
        assert run.config["model"]["subword_vectors"] is None
    with pytest.raises(InputError, match="has 6 "):
        cross_validation_study(Path("my.v2.tsv"), **settings)
    with pytest.raises(InputError, match="my.v2.tsv"):
        cross_validation_study(Path("my.v2.tsv"), folds=3)


@pytest.mark.parametrize(
    "name", sorted(str(p.relative_to(STUDIES).with_suffix("")) for p in STUDIES.rglob("*.jsonnet"))
)
def test_a_shipped_study_has_the_distinct_runs_that_the_docs_count(name):
    docs = (STUDIES.parents[1] / "docs" / "studies.md").read_text(encoding="utf-8")
    [row] = [line for line in docs.splitlines() if line.startswith(f"| `{name}` |")]
    expanded = grid.expand(read_study(STUDIES / f"{name}.jsonnet"))
    grid.check_configs(expanded, None)
    configs = {json.dumps(run.config, sort_keys=True) for run in expanded}
    assert len(configs) == len(expanded) == int(row.split("|")[-2])


def test_an_ablations_config_is_the_studys_variant():
    folder = STUDIES.parent / "ablations"
    expanded = grid.expand(read_study(STUDIES / "ablations.jsonnet", "{seeds: [1]}"))
    variants = {run.variant: run.config for run in expanded}
    for path in folder.glob("*.jsonnet"):
        config = read_config(path)
        if variant := variants.pop(path.stem.removesuffix("_only"), None):
            assert (config["model"], config["trainer"]) == (variant["model"], variant["trainer"])
    assert variants.keys() == {"baseline", "adversarial", "random_noise"}


def test_the_study_file_in_the_docs_expands():
    docs = (STUDIES.parents[1] / "docs" / "studies.md").read_text(encoding="utf-8")
    example = docs.partition("```jsonnet")[2].partition("```")[0]
    Path("example.jsonnet").write_text(example.replace("'../", f"'{STUDIES.parent}/"))
    expanded = grid.expand(read_study(Path("example.jsonnet")))
    seeds, shares, folds_and_splits, variants_and_alphas = 3, 2, 5 + 1, 1 + 2 + 2
    assert len(expanded) == seeds * shares * folds_and_splits * variants_and_alphas


def test_workers_are_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    assert worker_devices(None, [0, 2]) == [0, 2]
    assert worker_devices(4, [0, 2]) == [0, 2, 0, 2]
    assert worker_devices(2, []) == [-1, -1]
    with pytest.raises(InputError, match="no GPU 3"):
        worker_devices(None, [3])


def test_a_table_is_cross_validated_by_its_own_headings():
    rows = "".join(f"{number};Köln{number};1\n{number};ist;0\n" for number in range(6))
    Path("tabelle.csv").write_text("Satz;Wort;Etikett\n" + rows, encoding="utf-8")
    settings = {"word_column": "Wort", "tag_column": "Etikett", "sentence_column": "Satz"}
    settings |= {"label_names": ["O", "LOC"], "scheme": "IO", "language": "de"}
    runs = grid.expand(cross_validation_study(Path("tabelle.csv"), folds=3, **settings))
    grid.check_configs(runs, None)
    assert runs and all(settings.items() <= run.config["dataset_reader"].items() for run in runs)
