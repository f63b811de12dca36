"""`build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from intercode_hf.cli.options import Sandbox, Source, Workers
from intercode_hf.errors import InputError, InterCodeError

if TYPE_CHECKING:
    from intercode_hf.builders.recipe import Recipe


def build(
    datasets: Annotated[list[str] | None, typer.Argument(help="Built-in datasets. The default is all.")] = None,
    config: Annotated[str | None, typer.Option(help="The default is verified and sample.")] = None,
    source: Source = None,
    sandbox: Sandbox = None,
    workers: Workers = None,
) -> None:
    """Build datasets, and lay out ./intercode/<name> and ./intercode_reward for load_dataset and evaluate.load."""
    from intercode_hf import catalog

    source = source or catalog.default_source()
    if source and not source.exists():
        raise InputError(f"The source {source} does not exist.")
    failures: list[str] = []
    for name, each, recipe in _chosen(datasets, config, source):
        try:
            _build_one(name, each, recipe, source, sandbox, workers)
        except InterCodeError as error:  # the other datasets may still build
            failures.append(str(error))
    if failures:
        raise InterCodeError("\n".join(dict.fromkeys(failures)))


def _chosen(datasets: list[str] | None, config: str | None, source: Path | None) -> list[tuple[str, str, "Recipe"]]:
    from intercode_hf import builders

    names = [name.removeprefix("intercode/") for name in datasets or builders.BUILT_IN]
    if config and not datasets:
        names = [name for name in names if config in builders.recipes(name)] or names
    chosen = [
        (name, each, builders.find_recipe(name, each))
        for name in names
        for each in ([config] if config else ["verified", "sample"])
    ]
    # What only the user can supply is built only when it is asked for.
    return [item for item in chosen if not item[2].needs_source or config or (datasets and source)]


def _build_one(
    name: str, config: str, recipe: "Recipe", source: Path | None, sandbox: str | None, workers: int | None
) -> None:
    from intercode_hf import catalog
    from intercode_hf.builders import build, layout
    from intercode_hf.cli.tables import say
    from intercode_hf.files import check_writable
    from intercode_hf.sandbox.pool import shared_pool
    from intercode_hf.settings import cores

    check_writable(layout.DATASETS / "README.md")
    with build.open_workshop(source, shared_pool(sandbox), workers or cores()) as workshop:
        info = build.build(catalog.cache_folder(name), config, recipe, workshop)
    sizes = ", ".join(f"{size:,} in {split}" for split, size in info.sizes.items())
    say(f"{layout.lay_out(catalog.cache_folder(name))} ({config}): {sizes}.")
    if info.left_out:
        say(f"  Left out {len(info.left_out):,}: {build.count_reasons(list(info.left_out.values()))}.")
