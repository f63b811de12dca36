"""The promises of `verified` and `sample`: the gold solves every task, and doing nothing solves none."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from intercode_hf import builders, generate_intercode, test_intercode


def summary_of(model, dataset, config, sandbox):
    generate_intercode(model, dataset=dataset, config=config, sandbox=sandbox)
    return test_intercode(f"{model}.json", sandbox=sandbox)


@pytest.mark.parametrize("dataset", ["bash", "sql", "python"])
def test_sample_needs_no_download(dataset, sandbox):
    assert summary_of("gold", dataset, "sample", sandbox)["success_rate"] == 1
    noop = summary_of("noop", dataset, "sample", sandbox)
    assert (noop["scored"], noop["mean_reward"]) == (12, 0)


@pytest.mark.parametrize(("dataset", "at_least"), [("bash", 200), ("sql", 880), ("python", 480)])
def test_gold_solves_all_and_noop_none(dataset, at_least, sandbox, built):
    built(dataset)
    gold, noop = (summary_of(model, dataset, "verified", sandbox) for model in ("gold", "noop"))
    assert (gold["success_rate"], noop["mean_reward"]) == (1, 0)
    assert gold["tasks"] >= at_least
    assert gold["scored"] == noop["scored"] == gold["tasks"] - gold["unavailable"]
    assert gold["unavailable"] <= (0 if sandbox == "docker" else 0.1 * gold["tasks"])


def test_every_task_left_out_has_a_reason_and_none_is_renumbered(built):
    config = built("bash")
    ids = [task.task_id for task in config.tasks("test")]
    assert sorted([*ids, *config.info.left_out]) == [f"bash-verified-{number:04d}" for number in range(300)]
    assert all(re.match(r"\w+: \w", reason) for reason in config.info.left_out.values())


def test_the_kept_audit_has_every_label():
    folder = Path(builders.__file__).parent / "bash"
    labels = tomllib.loads((folder / "labels.toml").read_text())
    defects = json.loads((folder / "verified.audit.json").read_text())["defects"]
    labelled = {task for task, found in defects.items() if any("model-labelled" in defect for defect in found)}
    assert labelled == {*labels["wrong_gold"], *labels["unfair"]}
