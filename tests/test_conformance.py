"""The built-in environments conform, and each check catches the fault that it is there for."""

from pathlib import Path

import pytest

import intercode_hf
from intercode_hf import InterCodeError, check_environment
from intercode_hf.builders import build as building
from intercode_hf.builders.audit import Findings
from intercode_hf.cli.build import build

ECHO = """
from intercode_hf import Environment, Observation, Score

class Sound(Environment):
    language, briefing = "text", "Say it."
    said = ""

    def act(self, action):
        self.said = self.run("cat", stdin=action).stdout
        return Observation(self.said, valid=True)

    def outcome(self):
        return self.said

class Faulty(Sound):
"""
JUDGE = "def judge(self, outcome, gold): return "
FAULTS = {
    "doing nothing scores 0.5": JUDGE + "Score(1 if outcome == gold else 0.5, 'near')",
    "must be from 0 to 1": JUDGE + "Score(1 if outcome == gold else -1, 'far')",
    "a score has no reason": JUDGE + "Score(outcome == gold, '')",
    "the action .* solves it": JUDGE + "Score(bool(outcome), 'said something')",
    "the lazy answer 'say the magic words' solves it": "lazy_answers = ['say the magic words']",
    "the prompt shows the gold": "briefing = 'Just say the magic words.'",
    "the gold is sent into": "def start(self): self.run('cat > /tmp/key', stdin=self.task['gold'])",
    "raised UnicodeEncodeError": "def act(self, action): return super().act(action.encode('ascii').decode())",
    "scoring in the middle": "def outcome(self): said, self.said = self.said, ''; return said",
}


@pytest.mark.parametrize("dataset", ["bash", "sql", "python"])
def test_built_in_environments_conform(dataset):
    assert check_environment(dataset, "sample", limit=1) is None


@pytest.mark.parametrize("problem", FAULTS)
def test_a_fault_is_caught(problem, monkeypatch):
    # The audit would refuse some of these before they could be checked.
    monkeypatch.setattr(building, "audit", lambda *_: Findings(sandbox="local", audited=1, defects={}))
    Path("echo_env.py").write_text(f"{ECHO}    {FAULTS[problem]}\n")
    Path("echo.csv").write_text("query,gold\nOpen the door.,say the magic words\n")
    build(tasks="echo.csv", env="echo_env.py:Faulty")
    with pytest.raises(InterCodeError, match=f"(?s)Faulty does not conform.*echo-verified-0000: .*{problem}"):
        check_environment("echo")


def test_every_public_name_exists():
    assert [getattr(intercode_hf, name).__name__ for name in intercode_hf.__all__] == intercode_hf.__all__
