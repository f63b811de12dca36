"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Dataset = Annotated[str, Argument(help="A built-in dataset, your own by name or folder, or a Hub id.")]
Config = Annotated[str | None, Option(help="verified (the default), paper, sample, or another that the dataset has.")]
Split = Annotated[str, Option(help="The dataset's split.")]
Rules = Annotated[str | None, Option(help="strict or paper. The default is the config's own.")]
Sandbox = Annotated[str | None, Option(help="auto, docker or local. The default is INTERCODE_SANDBOX, or else auto.")]
Source = Annotated[
    Path | None, Option(help="Read sources here, not from the network. The default is INTERCODE_SOURCE.")
]
Workers = Annotated[int | None, Option(help="How many episodes run at once.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster, such as auto. --workers is then for each CPU.")
]
ResultsFile = Annotated[Path, Option(help="Where to write the results.")]


def _in(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


@dataclass
class ModelOptions:
    model: Annotated[str | None, _in("Model", "A Hub id, a folder, gold or noop. The default is EVAL_MODEL.")] = None
    base_url: Annotated[str | None, _in("Model", "An OpenAI-compatible server. Its key is OPENAI_API_KEY.")] = None
    provider: Annotated[str | None, _in("Model", "A Hugging Face Inference Provider, or auto.")] = None
    revision: Annotated[str | None, _in("Model", "A local model's branch, tag or commit.")] = None
    device: Annotated[str | None, _in("Model", "A local model's device, such as cpu, cuda:1 or auto.")] = None
    dtype: Annotated[str | None, _in("Model", "A local model's dtype, such as bfloat16.")] = None


@dataclass
class GenerateOptions(ModelOptions):
    """The keywords of `generate_intercode`."""

    dataset: Dataset = "bash"
    config: Config = None
    split: Split = "test"
    limit: Annotated[int | None, Option(help="Play only the first so many tasks.")] = None
    task_ids: Annotated[list[str] | None, Option("--task", help="Play only this task. May be repeated.")] = None
    rules: Rules = None
    sandbox: Sandbox = None
    workers: Workers = None
    ray: Ray = None
    generations_dir: Annotated[Path, Option(help="Where runs are saved.")] = Path("generations")
    model_name: Annotated[str | None, _in("Model", "The name to save the run under.")] = None
    temperature: Annotated[float, _in("Model", "0 is greedy.")] = 0.0
    top_p: Annotated[float, _in("Model", "Nucleus sampling.")] = 1.0
    max_new_tokens: Annotated[int, _in("Model", "The longest reply.")] = 512
    seed: Annotated[int, _in("Model", "Seeds sampling.")] = 0
    samples: Annotated[int, _in("Model", "Episodes for each task, for pass@k.")] = 1
    strategy: Annotated[
        str, _in("Strategy", "single_turn, try_again, react, plan_solve, tools, parsel, best_of_n, or file.py:name.")
    ] = "single_turn"
    prompt_file: Annotated[Path | None, _in("Strategy", "Replaces the opening message. It needs {query}.")] = None
    max_turns: Annotated[int | None, _in("Strategy", "The most actions in an episode.")] = None
    dialogue_limit: Annotated[int | None, _in("Strategy", "Keep only the opening and so many latest messages.")] = None
    observation_limit: Annotated[int | None, _in("Strategy", "Cut an observation at so many characters.")] = None
    row_limit: Annotated[int | None, _in("Strategy", "Cut a SQL result at so many rows.")] = None
    show_schema: Annotated[bool, _in("Strategy", "Put a SQL task's tables in the prompt.", "--show-schema")] = False
    refine: Annotated[bool, _in("Strategy", "Give plan_solve three more turns after a wrong result.", "--refine")] = (
        False
    )
    budget: Annotated[int | None, _in("Strategy", "Model calls for each episode of a strategy that searches.")] = None


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of the command's first parameter, a dataclass, as an option of its own."""
    first, *others = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters.values()

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        command(
            first.annotation(**{field.name: given.pop(field.name) for field in fields(first.annotation)}),
            **given,
        )

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*shared, *others)]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
