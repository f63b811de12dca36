"""Finds a dataset by name, folder or Hub id. A built-in one is built on first use."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from intercode_hf import builders
from intercode_hf.builders.audit import Findings, audit
from intercode_hf.built import MANIFEST, BuiltConfig, read_manifest
from intercode_hf.envs import find_environment
from intercode_hf.envs.base import AnyEnvironment
from intercode_hf.envs.episode import Arena
from intercode_hf.errors import InputError, unknown
from intercode_hf.files import read_stored
from intercode_hf.sandbox.pool import Pool, shared_pool
from intercode_hf.settings import cores, home, setting
from intercode_hf.tasks import RULES, SAFE_NAME, Rules, Task

if TYPE_CHECKING:
    from datasets import Dataset

DEFAULT_DATASET, DEFAULT_CONFIG, DEFAULT_SPLIT = "bash", "verified", "test"


def load_tasks(dataset: str = DEFAULT_DATASET, config: str | None = None, split: str = DEFAULT_SPLIT) -> "Dataset":
    """One split of a dataset, from any folder. A built-in dataset is built on first use.

    >>> load_tasks("bash", config="sample")[0]["task_id"]
    'bash-sample-0000'
    """
    path = open_config(dataset, config).split_file(split)
    from datasets import Dataset
    from pyarrow import parquet

    return Dataset(parquet.read_table(path), split=split)


def cache_folder(name: str) -> Path:
    return home() / "datasets" / name


def default_source() -> Path | None:
    source = setting("INTERCODE_SOURCE")
    return Path(source).expanduser() if source else None


def open_config(dataset: str, config: str | None = None, sandbox: str | None = None) -> BuiltConfig:
    """`config` defaults to `verified`, or to the only one that a user's dataset has."""
    name = str(dataset).removeprefix("intercode/")
    built_in = name in builders.BUILT_IN
    manifest = None
    for folder in _folders(name, built_in):
        if manifest := read_manifest(folder):
            chosen = config or (
                DEFAULT_CONFIG if built_in or len(manifest.configs) > 1 else next(iter(manifest.configs))
            )
            if chosen in manifest.configs:
                return BuiltConfig(folder, manifest, chosen)
            if not built_in:
                raise unknown(f"config of {name}", chosen, manifest.configs)
    if built_in:
        return _build_on_first_use(name, config or DEFAULT_CONFIG, sandbox)
    others = [path.parent.name for root in (Path("intercode"), cache_folder("")) for path in root.glob(f"*/{MANIFEST}")]
    raise unknown("dataset", dataset, dict.fromkeys([*builders.BUILT_IN, *others]))


def config_of_task(task_id: str, dataset: str | None = None, sandbox: str | None = None) -> BuiltConfig:
    """The config that a task id belongs to. An id starts with the names of its dataset and config."""
    name, _, rest = task_id.partition("-")
    if dataset is not None and str(dataset).removeprefix("intercode/") not in builders.BUILT_IN:
        manifest = next(filter(None, map(read_manifest, _folders(str(dataset), built_in=False))), None)
        configs = [config for config in manifest.configs if f"-{config}-" in task_id] if manifest else []
        return open_config(dataset, configs[-1] if configs else None)
    config = rest.partition("-")[0]
    if name in builders.BUILT_IN and config in builders.recipes(name):
        return open_config(name, config, sandbox)
    for name in (task_id[:end] for end, letter in enumerate(task_id) if letter == "-" and dataset is None):
        if (
            name not in builders.BUILT_IN
            and SAFE_NAME.fullmatch(name)
            and any(map(read_manifest, _folders(name, False)))
        ):
            return config_of_task(task_id, name)
    raise InputError(
        f"Unknown task id {task_id!r}. Ids look like bash-verified-0003. "
        "For an id from your own or a Hub dataset, say which dataset it is in."
    )


def arena_for(built: BuiltConfig, rules: str | None = None, sandbox: str | None = None) -> Arena:
    if rules is not None and rules not in RULES:
        raise unknown("rules", rules, RULES)
    return _arena(find_environment(built.environment), rules or built.info.rules, shared_pool(sandbox))


def audit_dataset(
    dataset: str, config: str | None, source: Path | None, sandbox: str | None, workers: int | None
) -> tuple[Findings, Findings | None]:
    """The findings, and those kept in the project if there are any.

    A built-in config is audited from its source, so that the tasks it leaves out are tried again.
    """
    from intercode_hf.builders.build import audit_rows, open_workshop

    name, workers = dataset.removeprefix("intercode/"), workers or cores()
    recipe = builders.find_recipe(name, config or DEFAULT_CONFIG) if name in builders.BUILT_IN else None
    if recipe and recipe.audit:
        with open_workshop(source or default_source(), shared_pool(sandbox), workers) as workshop:
            rows = [row for rows in recipe.collect(workshop).values() for row in rows]
            findings = audit_rows(recipe, rows, workshop)
        return findings, read_stored(recipe.audit, Findings, "an audit") if recipe.audit.exists() else None
    built = open_config(dataset, config, sandbox)
    tasks = [
        Task({**task.row, "defects": []}, task.assets) for split in built.info.splits for task in built.tasks(split)
    ]
    return audit(find_environment(built.environment), built.info.rules, tasks, shared_pool(sandbox), workers), None


@lru_cache(maxsize=32)
def _arena(environment: type[AnyEnvironment], rules: Rules, pool: Pool) -> Arena:
    return Arena(environment, rules, pool)


def _folders(name: str, built_in: bool) -> Iterator[Path]:
    if not built_in:
        yield Path(name).expanduser()
    if SAFE_NAME.fullmatch(name):
        yield from (Path("intercode", name), cache_folder(name))
    elif name.count("/") == 1 and not name.startswith((".", "/", "~")):
        yield _download(name)


@lru_cache
def _download(reference: str) -> Path:
    """`namespace/name`, or `namespace/name@revision`."""
    from huggingface_hub import snapshot_download

    repository, _, revision = reference.partition("@")
    try:
        folder = Path(
            snapshot_download(repository, repo_type="dataset", revision=revision or None, token=setting("HF_TOKEN"))
        )
    except Exception as error:  # the client's errors have no common base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Unknown dataset {reference!r}: it is no folder here, and the Hub says: {cause}") from None
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(f"{reference} has no {MANIFEST}. Make tasks from it with `intercode build --tasks`.")
    if ":" in manifest.environment:
        raise InputError(
            f"{reference} asks to import {manifest.environment}. If you trust it, download it and give its folder."
        )
    return folder


def _build_on_first_use(name: str, config: str, sandbox: str | None) -> BuiltConfig:
    recipe, folder = builders.find_recipe(name, config), cache_folder(name)
    from intercode_hf.builders.build import build, dataset_lock, open_workshop

    with dataset_lock(folder):
        manifest = read_manifest(folder)
        if manifest is None or config not in manifest.configs:  # or another run built it while we waited
            with open_workshop(default_source(), shared_pool(sandbox), cores()) as workshop:
                build(folder, config, recipe, workshop)
    return open_config(name, config)
