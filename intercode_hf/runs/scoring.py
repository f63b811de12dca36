"""`test_intercode`: score a generations folder or a predictions file, and write results.json."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from intercode_hf import catalog
from intercode_hf.built import BuiltConfig
from intercode_hf.errors import InputError
from intercode_hf.files import check_writable
from intercode_hf.models.base import Message
from intercode_hf.parallel import check_workers, stream
from intercode_hf.runs import generate, provenance
from intercode_hf.runs.predictions import Prediction, TaskFinder, read_predictions
from intercode_hf.runs.replay import replay, turns_of, unscored
from intercode_hf.runs.results import RunInfo, Summary, TaskResult, write_results
from intercode_hf.runs.store import ROOT, Generation, Run, find_runs, folder_name
from intercode_hf.runs.summary import Summariser
from intercode_hf.settings import cores, setting
from intercode_hf.strategies.agent import Call
from intercode_hf.terminal import note

StrPath = str | os.PathLike[str]


def test_intercode(
    out_file: StrPath = "results.json",
    path: StrPath | None = None,
    *,
    dataset: str | None = None,
    rules: str | None = None,
    sandbox: str | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Replay saved actions in fresh sandboxes, write the results to `out_file`, and return their summary.

    `path` is a generations folder or a predictions file. Without it, the run that this process generated last is
    scored, or else the only run of `EVAL_MODEL`.
    """
    chosen = Path(path) if path is not None else _default_run()
    _, summary = score_path(chosen, Path(out_file), dataset, rules, sandbox, workers)
    if not summary.complete:
        note(f"Incomplete: {summary.episodes - summary.scored} of {summary.episodes} episodes were not scored.")
    return summary.model_dump(mode="json")


test_intercode.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it by its name


def score_path(
    path: Path, out: Path, dataset: str | None, rules: str | None, sandbox: str | None, workers: int | None
) -> tuple[RunInfo, Summary]:
    check_workers(workers)
    check_writable(out)
    if out.resolve() == path.resolve() or (out.resolve().parent == path.resolve() and out.name == "run.json"):
        raise InputError(f"The results would overwrite {out}. Choose another file for them.")
    scorer = Scorer(dataset, rules, sandbox, workers)
    run = Run(_only_run(path)) if path.is_dir() else None
    episodes = scorer.score_run(run) if run else scorer.score_file(path)
    summariser = Summariser()

    def conclude() -> tuple[RunInfo, Summary]:
        return provenance.describe(path, run, scorer.arenas, summariser, dataset), summariser.summary()

    return write_results(out, map(summariser.add, episodes), conclude)


class Scorer:
    """Checks all its input, and only then scores it."""

    def __init__(self, dataset: str | None, rules: str | None, sandbox: str | None, workers: int | None) -> None:
        self.dataset, self.rules, self.sandbox = dataset, rules, sandbox
        self.workers = workers or cores()
        self.finder = TaskFinder(dataset, sandbox)
        self.arenas: provenance.Arenas = {}

    def score(self, predictions: Sequence[Prediction], progress: str | None = None) -> Iterator[TaskResult]:
        for prediction in predictions:
            self.finder.find(prediction.task_id)
        return self._score_checked(iter(predictions), len(predictions), progress)

    def score_file(self, path: Path) -> Iterator[TaskResult]:
        total = sum(1 for _ in read_predictions(path))
        if not total:
            raise InputError(f"{path} holds no predictions.")
        for number, prediction in read_predictions(path):
            try:
                self.finder.find(prediction.task_id)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        return self._score_checked((prediction for _, prediction in read_predictions(path)), total, "Scoring")

    def _score_checked(
        self, predictions: Iterator[Prediction], total: int, progress: str | None
    ) -> Iterator[TaskResult]:
        for built in self.finder.configs.values():
            self._prepare(built, self.rules)

        def score(prediction: Prediction) -> TaskResult:
            built, task = self.finder.find(prediction.task_id)
            return replay(self.arenas[built], task, turns_of(prediction.actions))

        samples = Counter[str]()
        for result in stream(score, predictions, total, self.workers, progress):
            result.sample = samples[result.task_id]
            samples[result.task_id] += 1
            yield result

    def score_run(self, run: Run) -> Iterator[TaskResult]:
        settings = run.settings
        built = catalog.open_config(self.dataset or settings.dataset, settings.config, self.sandbox)
        if built.info.revision != settings.dataset_revision:
            note(f"{built.name} has changed since {run.folder} was generated. It is scored on today's tasks.")
        self._prepare(built, self.rules or settings.rules)

        def score(episode: tuple[str, int]) -> TaskResult:
            result = self._score_generation(run, built, *episode)
            result.sample = episode[1]
            return result

        return stream(score, run.episodes(), len(run.task_ids) * settings.samples, self.workers, "Scoring")

    def _score_generation(self, run: Run, built: BuiltConfig, task_id: str, sample: int) -> TaskResult:
        if reason := built.info.left_out.get(task_id):
            return TaskResult(task_id=task_id, status="unavailable", reason=f"no longer in the dataset: {reason}")
        task = built.task(task_id)
        try:
            generation = run.read(task_id, sample)
        except InputError as error:
            generation = Generation(task_id=task_id, status="error", reason=str(error))
        if generation is None:
            return unscored(task).model_copy(update={"status": "missing", "reason": "no generation was saved"})
        if generation.status == "finished":
            result = replay(self.arenas[built], task, generation.turns, run.settings.counts)
        else:
            result = unscored(task).model_copy(update={"status": generation.status, "reason": generation.reason})
        kept = {
            name: getattr(generation, name)
            for name in ("saw_reward", "prompt_tokens", "completion_tokens", "notes", "recorded")
        }
        return result.model_copy(update={**kept, "conversation": _conversation(generation.calls)})

    def _prepare(self, built: BuiltConfig, rules: str | None) -> None:
        self.arenas[built] = catalog.arena_for(built, rules, self.sandbox)
        self.arenas[built].warm_up(built.tasks(next(iter(built.info.splits)))[0])


def _conversation(calls: Sequence[Call]) -> list[Message]:
    """Each message once, with the raw replies."""
    conversation: list[Message] = []
    for call in calls:
        answered = [index for index, message in enumerate(call.messages) if message.role == "assistant"]
        conversation += call.messages[answered[-1] + 1 if answered and conversation else 0 :]
        conversation.append(Message(role="assistant", content=call.reply.text, tool_calls=call.reply.tool_calls))
    return conversation


def _default_run() -> Path:
    if generate.generated:
        return generate.generated[-1]
    model = setting("EVAL_MODEL")
    if model and find_runs(ROOT / folder_name(model)):
        return ROOT / folder_name(model)
    raise _which_run(find_runs(ROOT), ROOT)


def _only_run(folder: Path) -> Path:
    runs = find_runs(folder)
    if len(runs) != 1:
        raise _which_run(runs, folder)
    return runs[0]


def _which_run(runs: list[Path], folder: Path) -> InputError:
    if not runs:
        return InputError(f"There is no run in {folder}. Generate one, or give the path of one.")
    return InputError("Say which run to score:" + "".join(f"\n  {run}" for run in runs))
