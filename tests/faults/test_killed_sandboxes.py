"""Sandboxes and MySQL killed from outside, at random, while golds are scored."""

import json
import random
import time
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
import pytest
from docker.errors import APIError
from harnesses import FULL, eventually, finish, own_containers, started, verdicts

from intercode_hf import catalog
from intercode_hf.sandbox.docker import connect

KILLS = 20 if FULL else 3
LONGEST_LIFE, NAP = 1, 0.1  # seconds


def write_golds(tasks, nap, workers):
    """Each episode begins with a nap. However fast the machine, the naps last twice as long as the kills need."""
    lines = [json.dumps({"task_id": task.task_id, "actions": [nap.format(NAP), task.gold]}) for task in tasks]
    Path("golds.jsonl").write_text("\n".join(islice(cycle(lines), round(2 * KILLS * LONGEST_LIFE * workers / NAP))))


def sandbox_processes(run, sandbox, temp):
    if sandbox == "local":
        return psutil.Process(run.pid).children(recursive=True)
    with closing(connect()) as client:
        pids = [client.api.inspect_container(found["Id"])["State"]["Pid"] for found in own_containers(temp)]
    return [process for first in map(psutil.Process, filter(None, pids)) for process in (first, *first.children())]


def kill_at_random(run, at_work):
    """Each victim first outlives the replay that it began with: two deaths at one action count as the model's doing."""
    chance, killed = random.Random(0), set()

    def victims():
        assert run.poll() is None, finish(run)
        with suppress(psutil.NoSuchProcess, APIError, OSError):
            return [each for each in at_work() if each not in killed]

    for _ in range(KILLS):
        victim = chance.choice(eventually(victims))
        time.sleep(chance.uniform(0.5, 1) * LONGEST_LIFE)
        victim.kill()
        killed.add(victim)


def check_all_are_solved(run):
    status, messages = finish(run)
    assert status == 0, messages
    summary, _ = verdicts()
    assert (summary["complete"], summary["success_rate"]) == (True, 1)


@pytest.mark.parametrize(("dataset", "nap"), [("bash", "sleep {}"), ("python", "import time; time.sleep({})")])
def test_killed_sandboxes(sandbox, own_temp, dataset, nap):
    temp = own_temp(sandbox)
    write_golds(catalog.open_config(dataset, "sample").tasks("test"), nap, workers=2)
    with started("test", "golds.jsonl", "--sandbox", sandbox, "--workers", 2) as run:

        def workers_in_an_episode():
            """Process 1 of each. Under Python its child is the template, whose child is an episode's interpreter."""
            found = [each for each in sandbox_processes(run, sandbox, temp) if each.name() == "python3"]
            firsts = [each for each in found if each.parent() not in found]
            return [each for each in firsts if len(each.children(recursive=True)) > (dataset == "python")]

        kill_at_random(run, workers_in_an_episode)
        check_all_are_solved(run)


def test_killed_mysql_servers(docker, own_temp, built):
    tasks = [task for task in built("sql", "paper").tasks("test") if not task["defects"]]
    temp = own_temp(docker)
    write_golds(tasks, "DO SLEEP({})", workers=1)
    with started("test", "golds.jsonl", "--sandbox", docker, "--workers", 1) as run:

        def servers_in_an_episode():
            """Their socket is listed three times: as listening, for the administrator, and for the model."""
            found = [each for each in sandbox_processes(run, docker, temp) if each.name() == "mysqld"]
            return [each for each in found if Path(f"/proc/{each.pid}/net/unix").read_text().count("mysql.sock") > 2]

        kill_at_random(run, servers_in_an_episode)
        check_all_are_solved(run)
