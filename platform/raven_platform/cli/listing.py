"""Define `platform list`."""

from typing import Annotated

from typer import Argument

from raven_platform.cli.output import say, say_table
from raven_platform.errors import InputError, suggestion
from raven_platform.study.load import load_study, single_run_setup
from raven_platform.study.setup import Setup
from raven_platform.study.solvers import is_plugin
from raven_platform.study.values import fields_of
from raven_platform.study.yaml_reader import find_study, is_ablation, known_studies, read_document
from raven_reports.formats import Table
from raven_reports.report.captions import parameter_text, setting_text
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import PROFILES


def list_(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A solver or study, to see its settings.")
    ] = None,
) -> None:
    """List the solvers and studies, or the settings of one."""
    if name is None:
        _say_overview()
    elif name in SOLVERS or is_plugin(name):
        setups = [single_run_setup(name, profile, {}) for profile in PROFILES]
        _say_settings(f"{name}: {setups[0].solver.summary}", setups, ("model", "train", "data"))
    elif name in known_studies() or name.endswith((".yaml", ".yml")):
        if is_ablation(read_document(file := find_study(name))):
            say(f"{name}: an ablation, which `platform ablate {name} --dry-run` spells out.\n")
            say(file.read_bytes().decode("utf-8-sig", errors="replace"))
            return
        setups = [load_study(name, profile, {}).setup for profile in PROFILES]
        sections = ("model", "train", "data", "search", "confirm", "resources")
        _say_settings(f"{name}: a study of {setups[0].solver.name}", setups, sections)
    else:
        raise InputError(
            f"no solver or study is named {name}; {suggestion(name, [*SOLVERS, *known_studies()])}"
        )


def _say_overview() -> None:
    solvers = [[name, solver.summary] for name, solver in SOLVERS.items()]
    say_table(Table(caption="Solvers", header=["Name", "What"], rows=solvers, n_text_columns=2))
    studies = []
    for name, file in known_studies().items():
        try:
            document = read_document(file)
            command = "ablate" if is_ablation(document) else "sweep"
            studies.append([name, command, str(document.get("description", ""))])
        except InputError as error:
            studies.append([name, "", str(error)])
    say_table(
        Table(caption="Studies", header=["Name", "Command", "What"], rows=studies, n_text_columns=3)
    )
    say("\n`platform list NAME` shows the settings of one.")


def _say_settings(caption: str, setups: list[Setup], sections: tuple[str, ...]) -> None:
    rows = [
        [key, *(_value(each, key) for each in setups), field.description or ""]
        for key, field in fields_of(setups[0].solver).items()
        if key.partition(".")[0] in sections
    ]
    header = ["Key", *PROFILES, "Meaning"]
    say_table(Table(caption=caption, header=header, rows=rows, n_text_columns=len(header)))


def _value(setup: Setup, key: str) -> str:
    if key in setup.space.parameters:
        return parameter_text(setup.space.parameters[key])
    model, train = setup.settings(next(setup.space.corners()))
    section, _, name = key.partition(".")
    value = getattr({"model": model, "train": train, **vars(setup)}[section], name)
    if key == "data.layouts":
        return ", ".join(value or ())
    return setting_text("" if value is None else value)
