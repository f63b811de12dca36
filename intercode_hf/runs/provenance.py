"""The `run` part of results.json: what was scored, how, and the command that repeats it."""

import shlex
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from intercode_hf.built import BuiltConfig
from intercode_hf.envs.episode import Arena
from intercode_hf.runs.results import RunInfo
from intercode_hf.runs.store import Run, Settings
from intercode_hf.runs.summary import Summariser
from intercode_hf.settings import setting

Arenas = dict[BuiltConfig, Arena]


def describe(path: Path, run: Run | None, arenas: Arenas, summariser: Summariser, dataset: str | None) -> RunInfo:
    """Predictions may span datasets; their names are then joined with `+`."""
    split_ids = {
        (built.name, built.config, split): {task.task_id for task in built.tasks(split)}
        for built in arenas
        for split in built.info.splits
    }
    covered = {key: ids for key, ids in split_ids.items() if not ids.isdisjoint(summariser.task_ids)}
    rules, sandbox = _joined(arena.rules for arena in arenas.values()), next(iter(arenas.values())).pool.kind
    options = {"dataset": dataset, "rules": None if "+" in rules else rules, "sandbox": sandbox}
    info = RunInfo(
        model=setting("EVAL_MODEL") or path.stem,
        dataset=dataset or _joined(built.name for built in arenas),
        config=_joined(built.config for built in arenas),
        split=_joined(split for *_, split in covered),
        dataset_revision=_joined(built.info.revision for built in arenas),
        rules=rules,
        sandbox=sandbox,
        split_size=sum(map(len, covered.values())),
        partial=any(not ids <= summariser.task_ids for ids in covered.values()),
        command=_command(["test", path.name], options),
        version=version("intercode-hf"),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    if run is None:
        return info
    settings = run.settings
    copied = (
        "model",
        "model_options",
        "strategy",
        "strategy_version",
        "counts",
        "sampling",
        "samples",
        "imported_from",
    )
    update = {name: getattr(settings, name) for name in copied} | dict(settings.protocol)
    update |= {
        "dataset": dataset or settings.dataset,
        "generated_in": settings.sandbox,
        "saw_reward": summariser.saw_reward,
    }
    if not settings.imported_from:
        in_order = [task.task_id for task in next(iter(arenas)).tasks(settings.split)]
        update["command"] = _run_command(settings, run.task_ids, in_order, rules, sandbox)
    return info.model_copy(update=update)


def _run_command(settings: Settings, selected: list[str], in_order: list[str], rules: str, sandbox: str) -> str:
    protocol = settings.protocol
    options = {
        "model": settings.model,
        **{name: value for name, value in settings.model_options.items() if name != "files"},
        **settings.model_dump(include={"config", "split", "strategy"}),
        **protocol.model_dump(exclude={"prompt"}),
        "prompt_file": protocol.prompt and "prompt.txt",
        **settings.sampling.model_dump(exclude_defaults=True),
        "samples": settings.samples if settings.samples > 1 else None,
        "rules": rules,
        "sandbox": sandbox,
    }
    is_start = selected == in_order[: len(selected)]
    chosen = [] if is_start else [word for task_id in selected for word in ("--task", task_id)]
    options["limit"] = len(selected) if is_start and selected != in_order else None
    return _command(["run", settings.dataset, *chosen], options)


def _command(words: list[str], options: dict[str, object] | dict[str, str | None]) -> str:
    for name, value in options.items():
        if value is not None and value is not False:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return shlex.join(["intercode", *words, "--out", "results.json"])


def _joined(names: Iterable[str]) -> str:
    return "+".join(dict.fromkeys(names))
