"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from intercode_hf.errors import InputError
from intercode_hf.files import check_writable, open_atomically
from intercode_hf.reports.comparable import leaderboard, settings_of
from intercode_hf.reports.outcomes import Outcome, outcome_of
from intercode_hf.runs.results import Results, TaskResult, read_results
from intercode_hf.terminal import printable

GROUP_NAMES = {"bash": "file system", "sql": "database"}


@dataclass(frozen=True)
class Section:
    """One run's part of the page."""

    file_name: str
    results: Results
    episodes: list[tuple[TaskResult, Outcome]]
    outcomes: list[tuple[Outcome, int]]  # the most common first
    group_name: str


def write_report(paths: Sequence[Path], out: Path) -> None:
    distinct = {path.resolve(): path for path in paths}
    if out.resolve() in distinct:
        raise InputError(f"The report would overwrite {out}. Choose another file for it.")
    sections = [_section(path) for path in distinct.values()]
    check_writable(out)
    style, script = ((files(__name__) / name).read_text("utf-8") for name in ("report.css", "report.js"))
    template = _templates().get_template("report.html")
    page = template.stream(
        sections=sections,
        boards=leaderboard([section.results for section in sections]),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with open_atomically(out) as file:
        # Autoescape disarms markup; this shows control characters, which could hide or reorder text.
        file.writelines(printable(piece).encode() for piece in page)


def _section(path: Path) -> Section:
    results = read_results(path)
    episodes = [(episode, outcome_of(episode, results.run.counts)) for episode in results.tasks]
    outcomes = Counter(outcome for _, outcome in episodes).most_common()
    return Section(path.name, results, episodes, outcomes, GROUP_NAMES.get(Path(results.run.dataset).name, "group"))


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": lambda rate: "-" if rate is None else f"{rate:.1%}",
        "decimal": lambda number: "-" if number is None else f"{number:.2f}",
        "thousands": "{:,}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "words": lambda name: name.replace("_", " "),
        "settings": settings_of,
        "indented_json": lambda notes: json.dumps(notes, indent=2, ensure_ascii=False),
    }
    return templates
