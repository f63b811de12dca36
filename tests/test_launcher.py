import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent.parent / "scripts"


@pytest.fixture
def launch():
    """Runs the launcher in the environment that scripts/test.sh made, so that it has nothing to install."""
    if not list(Path(sys.prefix).glob(".installed*")):
        pytest.skip("needs the virtual environment that scripts/test.sh makes")

    def run(*arguments, status=0, stdin="", **variables):
        environment = {**os.environ, "INTERCODE_VENV": sys.prefix, **variables}
        command = [shutil.which("bash"), SCRIPTS / "run_intercode.sh", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_the_default_script_comes_from_the_config_which_is_never_run(launch):
    Path("my script.sh").write_text('echo "$EVAL_MODEL"')
    Path("intercode.config").write_bytes(b'DEFAULT_SCRIPT="my script.sh"\r\nEVAL_MODEL="$(touch ran)"\r\n')
    assert launch().stdout == "$(touch ran)\n"
    assert not Path("ran").exists()


def test_the_test_only_example_needs_no_model(launch):
    assert "Success Rate" in launch("run", SCRIPTS / "examples/test_only.py").stdout
    assert json.loads(Path("results.json").read_text())["summary"]["scored"] == 4


def test_the_generate_only_example_runs_a_real_model(launch):
    folder = launch("run", SCRIPTS / "examples/generate_only.py").stdout.strip()
    assert len(list(Path(folder).glob("bash-sample-*.json"))) == 4


def test_shell_opens_a_task_s_sandbox(launch):
    assert "Reward: 1" in launch("shell", "bash-sample-0001", stdin="mkdir /garden/beds/east\n").stdout


def test_without_the_rights_to_get_a_sandbox_it_prints_the_command(launch):
    (tools := Path("bin").absolute()).mkdir()
    for name in ("dirname", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    for name, body in {"id": "echo 1000", "apt-get": "exit 9"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    assert "sudo sh -c 'apt-get update" in launch(status=1, PATH=str(tools)).stderr
