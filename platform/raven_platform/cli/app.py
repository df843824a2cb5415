"""Assemble the `platform` command from the functions in the modules beside this one."""

import signal

from typer import Typer

from raven_platform.cli import data, inspection, listing, results, runs, studies, upkeep
from raven_platform.cli.output import exit_statuses, spell_out_missing_characters
from raven_platform.environment import configure_environment

app = Typer(
    help="Tune, ablate and report solvers of Raven's Progressive Matrices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(studies.sweep, studies.ablate, studies.stop),
    *(runs.train, runs.evaluate, runs.solve),
    *(inspection.status, inspection.show, inspection.compare),
    *(results.report, results.export, results.ui),
    *(upkeep.merge, upkeep.remove, upkeep.clean),
):
    app.command()(command)
app.command(name="list")(listing.list_)
app.add_typer(data.app, name="data")


def main() -> None:
    configure_environment()
    spell_out_missing_characters()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` stops work as Ctrl-C does
    with exit_statuses():
        app(prog_name="platform")
