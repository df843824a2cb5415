"""`platform list`."""

from raven_platform.cli.output import say, say_table
from raven_platform.errors import InputError, suggestion
from raven_platform.study.document import find_study, is_ablation, known_studies, read_document
from raven_platform.study.load import load_study, single_run_study
from raven_platform.study.plugins import is_plugin
from raven_platform.study.study import Study
from raven_platform.study.values import fields_of
from raven_reports.formats import Table
from raven_reports.tables import setting_text
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import PROFILES


def run_list(name: str | None) -> None:
    if name is None:
        _say_overview()
    elif name in SOLVERS or is_plugin(name):
        studies = [single_run_study(name, profile, {}) for profile in PROFILES]
        _say_settings(f"{name}: {studies[0].solver.summary}", studies, ("model", "train", "data"))
    elif name in known_studies() or name.endswith((".yaml", ".yml")):
        if is_ablation(read_document(file := find_study(name))):
            say(f"{name}: an ablation, which `platform ablate {name} --dry-run` spells out.\n")
            say(file.read_bytes().decode("utf-8-sig", errors="replace"))
            return
        studies = [load_study(name, profile, {}) for profile in PROFILES]
        sections = ("model", "train", "data", "search", "confirm", "resources")
        _say_settings(f"{name}: a study of {studies[0].solver.name}", studies, sections)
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


def _say_settings(caption: str, studies: list[Study], sections: tuple[str, ...]) -> None:
    rows = [
        [key, *(_value(study, key) for study in studies), field.description or ""]
        for key, field in fields_of(studies[0].solver).items()
        if key.partition(".")[0] in sections
    ]
    header = ["Key", *PROFILES, "Meaning"]
    say_table(Table(caption=caption, header=header, rows=rows, n_text_columns=len(header)))


def _value(study: Study, key: str) -> str:
    if key in study.space.parameters:
        return str(study.space.parameters[key])
    model, train = study.settings(next(study.space.corners()))
    section, _, name = key.partition(".")
    value = getattr({"model": model, "train": train, **vars(study)}[section], name)
    return (
        ", ".join(value)
        if isinstance(value, tuple)
        else setting_text("" if value is None else value)
    )
