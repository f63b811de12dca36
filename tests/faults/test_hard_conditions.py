"""The golds all score 1 while every core is busy, and for a user who is not root."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from harnesses import FULL, verdicts

from intercode_hf import catalog
from intercode_hf.settings import cores, home

NOBODY = 65534
CONFIG = "verified" if FULL else "sample"


@pytest.fixture
def golds(request, sandbox):
    """The command that scores a file of all three datasets' golds."""
    open_config = request.getfixturevalue("built") if FULL else catalog.open_config
    with Path("golds.jsonl").open("w") as file:
        for name in ("bash", "sql", "python"):
            for task in open_config(name, CONFIG).tasks("test"):
                print(json.dumps({"task_id": task.task_id, "prediction": task.gold}), file=file)
    return ["intercode", "test", "golds.jsonl", "--sandbox", sandbox]


def check_all_are_solved(sandbox):
    summary, _ = verdicts()
    print(f"\n{sandbox}: {summary['scored']:,} golds scored, {summary['unavailable']} unavailable")
    assert summary["success_rate"] == 1
    assert summary["complete"] or (FULL and sandbox == "local")  # the host lacks some of the image's programs


def test_while_every_core_is_busy(golds, sandbox):
    spin = [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: pass"]
    with ExitStack() as stack:
        for _ in range((4 if FULL else 1) * cores()):
            stack.callback(stack.enter_context(subprocess.Popen(spin)).kill)
        subprocess.run(golds, check=True)
    check_all_are_solved(sandbox)


def as_nobody(needed):
    """Folders that only root may enter, such as its home, are replaced by ones that hold just what is `needed`."""
    closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}
    mounts = [word for path in sorted(closed) for word in ("--perms", "0755", "--tmpfs", path)]
    for path in needed:
        mounts += [word for parent in reversed(path.parents) for word in ("--perms", "0755", "--dir", parent)]
        mounts += ["--bind", path, path]
    socket = Path("/var/run/docker.sock")
    groups = f"--groups={socket.stat().st_gid}" if socket.exists() else "--clear-groups"
    return ["bwrap", "--dev-bind", "/", "/", *mounts, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", groups]


def test_as_a_user_who_is_not_root(golds, sandbox, local, tmp_path):
    shutil.copytree(home() / "datasets", tmp_path / "cache" / "datasets", ignore=lambda _, names: [] if FULL else names)
    subprocess.run(["chmod", "-R", "a+rwX", tmp_path], check=True)
    needed = [Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2], tmp_path]
    user = {"HOME": str(tmp_path), "USER": "nobody", "LOGNAME": "nobody", "INTERCODE_HOME": str(tmp_path / "cache")}
    subprocess.run([*(as_nobody(needed) if os.geteuid() == 0 else []), *golds], env=os.environ | user, check=True)
    assert Path("results.json").stat().st_uid != 0
    check_all_are_solved(sandbox)
