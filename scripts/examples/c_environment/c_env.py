"""C programs, judged by what they print for hidden inputs."""

from subprocess import CompletedProcess
from typing import ClassVar

from intercode_hf import Environment, Observation, Score

COMPILE = "cd /tmp && rm -f main && cat > main.c && gcc -std=c17 -O1 -Wall -o main main.c -lm"


class CEnvironment(Environment):
    language = "C"
    briefing = (
        "Each action is a whole C program that reads standard input. It is compiled and tried on an example. "
        "You are judged on what your last program prints for hidden inputs."
    )
    image = "c.Dockerfile"
    columns: ClassVar = {"example": str, "inputs": list[str], "outputs": list[str]}
    lazy_answers = ("int main(void) {}", '#include <stdio.h>\nint main(void) { puts("0"); }')

    def act(self, action: str) -> Observation:
        compiled = self.run(COMPILE, stdin=action)
        if compiled.returncode:
            return Observation(compiled.stderr, valid=False)
        tried = self.try_on(self.task["example"])
        report = f"Input:\n{self.task['example']}\nExit status {tried.returncode}. Output:\n{tried.stdout}"
        return Observation(compiled.stderr + tried.stderr + report, valid=not tried.returncode)

    def outcome(self) -> list[list[str] | None]:
        runs = map(self.try_on, self.task["inputs"])
        return [None if run.returncode else run.stdout.split() for run in runs]

    def judge(self, outcome: list[list[str] | None], gold: object) -> Score:
        # The comparison is made here, so the expected outputs never enter the sandbox.
        passed = sum(words == output.split() for words, output in zip(outcome, self.task["outputs"], strict=True))
        return Score(passed / len(outcome), f"{passed} of {len(outcome)} hidden tests pass")

    def try_on(self, text: str) -> CompletedProcess[str]:
        return self.run("/tmp/main", stdin=text + "\n", seconds=2)
