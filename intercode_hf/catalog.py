"""Finds a dataset by name, folder or Hub id. A built-in one is built on first use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from intercode_hf import builders
from intercode_hf.builders.audit import Findings, audit
from intercode_hf.builders.recipe import Recipe
from intercode_hf.built import MANIFEST, BuiltConfig, Manifest, read_manifest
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
HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
PINNED_HUB_ID = re.compile(HUB_ID.pattern + "@[0-9a-f]{40}", re.ASCII)

_downloaded: dict[Path, str] = {}  # the pinned id of each folder that came from the Hub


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
    raise _unknown_dataset(dataset)


def find_built(dataset: str, config: str | None = None) -> tuple[Path, Manifest]:
    """A dataset that is on this machine already. Nothing is built or downloaded."""
    name = dataset.removeprefix("intercode/")
    built_in = name in builders.BUILT_IN
    manifest = None
    for folder in _folders(name, built_in, offline=True):
        manifest = read_manifest(folder) or manifest
        if manifest and config in (None, *manifest.configs):
            return folder, manifest
    if built_in:
        builders.find_recipe(name, config or DEFAULT_CONFIG)
        raise InputError(f"Build it first: intercode build {name}" + f" --config {config}" * bool(config))
    raise unknown(f"config of {name}", config, manifest.configs) if manifest else _unknown_dataset(dataset)


def hub_id(built: BuiltConfig) -> str | None:
    """`namespace/name@commit`, if the dataset came from the Hub."""
    return _downloaded.get(built.folder)


def recipe_of_task(task_id: str) -> Recipe | None:
    """The built-in config that an id is from, wherever its copy lies."""
    name, config, *_ = *task_id.split("-"), ""
    return builders.recipes(name).get(config) if name in builders.BUILT_IN else None


def config_of_task(task_id: str, dataset: str | None = None, sandbox: str | None = None) -> BuiltConfig:
    """The config that a task id belongs to. An id starts with the names of its dataset and config."""
    name = None if dataset is None else str(dataset).removeprefix("intercode/")
    if name is not None and name not in builders.BUILT_IN:
        return _config_in(name, task_id)
    if recipe_of_task(task_id):
        built_in, config, *_ = task_id.split("-")
        return open_config(built_in, config, sandbox)
    starts = [task_id[:end] for end, letter in enumerate(task_id[:152]) if letter == "-" and dataset is None]
    for start in reversed(starts):  # `my-set` before `my`
        if start not in builders.BUILT_IN and SAFE_NAME.fullmatch(start) and _manifest(start):
            return _config_in(start, task_id)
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


def _unknown_dataset(dataset: str) -> InputError:
    others = [path.parent.name for root in (Path("intercode"), cache_folder("")) for path in root.glob(f"*/{MANIFEST}")]
    return unknown("dataset", dataset, dict.fromkeys([*builders.BUILT_IN, *others]))


def _manifest(name: str) -> Manifest | None:
    return next(filter(None, map(read_manifest, _folders(name, built_in=False))), None)


def _config_in(name: str, task_id: str) -> BuiltConfig:
    manifest = _manifest(name)
    named = [each for each in manifest.configs if task_id.startswith(f"{manifest.name}-{each}-")] if manifest else []
    if manifest and not named and task_id.startswith(f"{manifest.name}-") and recipe_of_task(task_id):
        raise unknown(f"config of {name}", task_id.split("-")[1], manifest.configs)
    return open_config(name, max(named, key=len, default=None))


def _folders(name: str, built_in: bool, offline: bool = False) -> Iterator[Path]:
    if not built_in:
        yield Path(name).expanduser()
    if SAFE_NAME.fullmatch(name):
        yield from (Path("intercode", name), cache_folder(name))
    elif HUB_ID.fullmatch(name.partition("@")[0]):
        yield _download(name, offline)


@lru_cache
def _download(reference: str, offline: bool) -> Path:
    """`namespace/name`, or `namespace/name@revision`. The manifest comes first, so a wrong id costs one small file."""
    from huggingface_hub import HfApi

    repository, _, revision = reference.partition("@")
    hub = HfApi(token=setting("HF_TOKEN"))
    with _explaining_the_hub(reference, offline):
        folder = Path(
            hub.hf_hub_download(
                repository, MANIFEST, repo_type="dataset", revision=revision or None, local_files_only=offline
            )
        ).parent
        manifest, commit = read_stored(folder / MANIFEST, Manifest, "a dataset's manifest"), folder.name
        # Either would run a stranger's code outside the sandbox.
        code = [f"import {manifest.environment}"] * (":" in manifest.environment)
        code += [f"build {name}" for name in manifest.files() if name.endswith(".Dockerfile")]
        if code:
            raise InputError(f"{reference} asks to {code[0]}. If you trust it, download it and give its folder.")
        if absent := [name for name in manifest.files() if not (folder / name).exists()]:
            hub.snapshot_download(
                repository, repo_type="dataset", revision=commit, allow_patterns=absent, local_files_only=offline
            )
    _downloaded[folder.resolve()] = f"{repository}@{commit}"
    return folder


@contextmanager
def _explaining_the_hub(reference: str, offline: bool) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except InputError:
        raise
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{reference} has no {MANIFEST}. Make tasks from it with `intercode build --tasks`.") from None
    except Exception as error:  # the client's errors have no common base
        if offline:
            cause = "it has not been downloaded"
        elif isinstance(error, errors.RepositoryNotFoundError):
            cause = "the Hub has none that you may read. A private one needs HF_TOKEN"
        elif isinstance(error, errors.RevisionNotFoundError):
            cause = "the Hub has no such revision of it"
        else:
            cause = f"the download failed: {' '.join(str(error).split()).rstrip('.')}"
        raise InputError(f"Unknown dataset {reference!r}: it is no built folder here, and {cause}.") from None


def _build_on_first_use(name: str, config: str, sandbox: str | None) -> BuiltConfig:
    recipe, folder = builders.find_recipe(name, config), cache_folder(name)
    from intercode_hf.builders.build import build, dataset_lock, open_workshop

    with dataset_lock(folder):
        manifest = read_manifest(folder)
        if manifest is None or config not in manifest.configs:  # or another run built it while we waited
            with open_workshop(default_source(), shared_pool(sandbox), cores()) as workshop:
                build(folder, config, recipe, workshop)
    return open_config(name, config)
