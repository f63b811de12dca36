"""Sandboxes and MySQL killed from outside, at random, while golds are scored."""

import json
import random
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from docker.errors import APIError
from harnesses import FULL, eventually, finish, own_containers, started, verdicts

from intercode_hf import catalog
from intercode_hf.sandbox.docker import connect

KILLS = 20 if FULL else 3


def write_golds(tasks, slow, repeats):
    """Each episode first waits a little, so that most kills land inside one."""
    lines = [json.dumps({"task_id": task.task_id, "actions": [slow, task.gold]}) for task in tasks]
    Path("golds.jsonl").write_text("\n".join(lines * repeats))


def sandbox_processes(run, sandbox, temp):
    if sandbox == "local":
        return psutil.Process(run.pid).children(recursive=True)
    with closing(connect()) as client:
        pids = [client.api.inspect_container(found["Id"])["State"]["Pid"] for found in own_containers(temp)]
    return [process for first in map(psutil.Process, filter(None, pids)) for process in (first, *first.children())]


def kill_at_random(run, victims, at_work, pause):
    """From the first episode on, because a run whose first sandbox cannot start stops at once."""

    def under_way():
        with suppress(psutil.NoSuchProcess, APIError, OSError):
            return any(map(at_work, victims()))

    eventually(under_way)
    chance, kills = random.Random(0), 0
    while run.poll() is None and kills < KILLS:
        time.sleep(chance.uniform(0.5, 1.5) * pause)
        with suppress(psutil.NoSuchProcess, APIError):
            if found := victims():
                chance.choice(found).kill()
                kills += 1
    assert kills
    return kills


def check_nothing_is_scored_wrongly(run, kills):
    status, messages = finish(run)
    assert Path("results.json").exists(), messages
    summary, episodes = verdicts()
    assert summary["success_rate"] == 1
    assert summary["scored"] + summary["error"] == len(episodes)
    assert summary["error"] <= kills
    assert status == bool(summary["error"])
    assert all("Run again" in episode["reason"] for episode in episodes if episode["status"] == "error")


@pytest.mark.parametrize(("dataset", "slow"), [("bash", "sleep 0.05"), ("python", "import time; time.sleep(0.05)")])
def test_killed_sandboxes(sandbox, own_temp, dataset, slow):
    temp = own_temp(sandbox)
    write_golds(catalog.open_config(dataset, "sample").tasks("test"), slow, repeats=3 * KILLS)
    with started("test", "golds.jsonl", "--sandbox", sandbox, "--workers", 2) as run:

        def workers():
            """Process 1 of each."""
            found = sandbox_processes(run, sandbox, temp)
            return [each for each in found if each.name() == "python3" and each.parent().name() != "python3"]

        check_nothing_is_scored_wrongly(run, kill_at_random(run, workers, psutil.Process.children, pause=1))


def test_killed_mysql_servers(docker, own_temp, built):
    tasks = [task for task in built("sql", "paper").tasks("test") if not task["defects"]]
    temp = own_temp(docker)
    write_golds(tasks[: 40 * KILLS], "DO SLEEP(0.03)", repeats=1)
    with started("test", "golds.jsonl", "--sandbox", docker, "--workers", 1) as run:

        def servers():
            return [each for each in sandbox_processes(run, docker, temp) if each.name() == "mysqld"]

        def has_the_dump(server):
            return any(Path(f"/proc/{server.pid}/root/tmp").glob("*.sql"))

        check_nothing_is_scored_wrongly(run, kill_at_random(run, servers, has_the_dump, pause=5))
