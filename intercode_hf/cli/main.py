import signal
import sys

import typer

from intercode_hf.cli import audit, build, doctor, play, run
from intercode_hf.errors import InterCodeError
from intercode_hf.terminal import note

app = typer.Typer(
    help="InterCode: give a model a task in words, let it act in a sandbox, and score what happens.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (build.build, run.generate, run.test, run.run, play.play, audit.audit, doctor.doctor):
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    try:
        app()
    except InterCodeError as error:
        note(f"Error: {error}")
        sys.exit(1)
