"""Tabulate what each arm is, what it cost, and how it was tuned."""

import statistics

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.inherited import Budget, Inheritance
from raven_reports.analysis.search import best_params, budget_of, edges, range_text
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.formats.table import stacked
from raven_reports.report.captions import (
    arm_name,
    counted,
    display_name,
    labels_note,
    listed,
    marked,
    plain_name,
    search_scope,
    setting_name,
    setting_text,
    settings_text,
    span,
    training_scope,
)
from raven_reports.store.declaration import Arm, Parameter
from raven_reports.store.rows import Run
from raven_reports.store.study import StudyRecord, run_ids
from raven_reports.tables.cells import count_cell

_TUNING = {None: "fixed", "sweep": "from a sweep", "retuned": "retuned"}


def inheritance_notes(experiment: Experiment) -> list[str]:
    """Say which settings come from our own sweeps, whose trials count as the arms' tuning."""
    arms_by_sweep: dict[Inheritance, list[str]] = {}
    for arm in experiment.arms:
        for each in experiment.inherited(arm):
            arms_by_sweep.setdefault(each, []).append(plain_name(experiment, arm))
    return [
        f"The platform's own sweep {each.sweep} found {settings_text(each.settings)} for "
        f"{listed(names)}, in {counted(each.budget.n_trials, 'trial')} on generated problems."
        for each, names in arms_by_sweep.items()
    ]


def arms_table(experiment: Experiment) -> Table:
    """Tabulate each arm's solver, its changes, and where its settings come from."""

    def row(arm: Arm) -> list[str]:
        tuned = dict.fromkeys(settings_text(each.params) for each in experiment.trials(arm))
        inherited = [settings_text(each.settings) for each in experiment.inherited(arm)]
        return [
            arm_name(experiment, arm),
            display_name(experiment.report, arm.solver),
            settings_text({key: each for key, each in arm.changes.items() if key != "solver"}),
            _TUNING[arm.tuning or ("sweep" if inherited else None)],
            "; ".join(filter(None, [*inherited, *tuned])),
        ]

    table = Table(
        caption=f"The arms. The reference is {plain_name(experiment, experiment.reference)}.",
        header=["Arm", "Solver", "Changes", "Settings", "Tuned values"],
        rows=[row(arm) for arm in experiment.arms],
        n_text_columns=5,
        notes=labels_note(experiment.labels()),
        remarks=inheritance_notes(experiment),
    )
    columns = zip(table.header, *table.rows, strict=True)
    return table.without(*(name for name, *cells in columns if not any(cells)))


def cost_table(experiment: Experiment) -> Table | None:
    """Tabulate the size, steps and time of one run of each arm."""
    runs = {arm: experiment.complete_runs(experiment.trials(arm)) for arm in experiment.arms}
    longest = max((_seconds(run) for each in runs.values() for run in each), default=None)
    if longest is None:
        return None
    unit, length = ("s", 1) if longest < 600 else ("min", 60) if longest < 36_000 else ("h", 3600)

    devices = {_device(run) for each in runs.values() for run in each}
    counts = sorted(set(map(len, runs.values())))

    def time_cell(its_runs: list[Run]) -> Cell:
        times = [_seconds(run) / length for run in its_runs]
        if not times:
            return Cell()
        mean, sd = statistics.fmean(times), statistics.stdev(times) if times[1:] else None
        spread = "" if sd is None else f"± {sd:.1f}"
        return Cell(
            Number(
                text=f"{mean:.1f}",
                spread=spread,
                value=mean,
                sd=sd,
                n=len(times),
                runs=[run.run_id for run in its_runs],
            )
        )

    return Table(
        caption=Caption("The cost of one run", training_scope(experiment)),
        header=[
            "Arm",
            "Device",
            "Parameters",
            "FLOPs",
            "Steps",
            f"Time ({unit})",
            "Runs",
        ],
        rows=[
            [
                arm_name(experiment, arm),
                ", ".join(sorted(set(map(_device, its_runs)))),
                count_cell(its_runs, "parameters", "{:,}".format),
                count_cell(its_runs, "flops"),
                count_cell(its_runs, "steps", "{:,}".format),
                time_cell(its_runs),
                str(len(its_runs)),
            ]
            for arm, its_runs in runs.items()
        ],
        n_text_columns=2,
        notes=labels_note(experiment.labels()),
        column_notes={
            "FLOPs": "FLOPs are per problem.",
            f"Time ({unit})": (
                f"Time{f' on {next(iter(devices))}' if len(devices) == 1 else ''} is the mean "
                f"± standard deviation over {span(list(map(str, counts)))} "
                f"run{'' if counts == [1] else 's'}, with validation and any shared first stage."
            ),
        },
        csv_only=[name for name, x in (("Device", devices), ("Runs", counts)) if len(x) == 1],
    )


def _device(run: Run) -> str:
    return (run.device or "").partition(":")[0]


def _seconds(run: Run) -> float:
    return float((run.train_seconds or 0) + (run.shared_seconds or 0))


def budget_table(experiment: Experiment) -> Table | None:
    """Tabulate the trials and steps that were spent on tuning each arm."""
    found = experiment.searches()
    notes = inheritance_notes(experiment)
    if not (found or notes):
        return None

    def row(arm: Arm, sweep: str, study_id: str, budget: Budget) -> list[str]:
        cells = (Cell(Number(text=f"{x:,}", value=x, source=f"study {study_id}")) for x in budget)
        return [arm_name(experiment, arm), sweep, *cells]

    def rows(arm: Arm) -> list[list[str]]:
        its_rows = [row(arm, x.sweep, x.study_id, x.budget) for x in experiment.inherited(arm)]
        counted_runs: set[str] = set()  # an arm's sweeps may share runs, which were trained once
        for sweep in (each for its_arm, each in found if its_arm is arm):
            budget = budget_of(sweep, but_for=counted_runs)
            its_rows.append(row(arm, sweep.name, sweep.study_id, budget))
            counted_runs.update(run_ids(sweep.trials))
        return its_rows or [[arm_name(experiment, arm), "none", *["" if arm.tuning else "0"] * 7]]

    trained = [(arm, run) for arm, sweep in found for run in run_ids(sweep.trials)]
    if len(set(trained)) < len(trained):
        notes.append("A run that several of one arm's sweeps share counts in the first of them.")
    for sweep in {each.study_id: each for _, each in found}.values():
        names = [plain_name(experiment, arm) for arm in experiment.arms_tuned_by(sweep)]
        if len(names) > 1:
            notes.append(
                f"{listed(names)} take their settings from the one sweep {sweep.name}, and had no "
                "search of their own. That favours the arm most like the model that it searched."
            )
    return Table(
        caption=Caption(
            "The tuning that each arm received",
            search_scope(experiment) if found else "",
            "None of it saw test.",
        ),
        header=[
            *("Arm", "Sweep", "Settings searched", "Trials", "Complete", "Pruned", "Failed"),
            *("Confirming runs", "Steps"),
        ],
        rows=[each for arm in experiment.arms for each in rows(arm)],
        n_text_columns=2,
        notes=labels_note(experiment.labels()),
        column_notes={"Steps": "Steps are those of the search and of its confirming runs."},
        remarks=notes,
        page_only=["Sweep", "Complete", "Pruned", "Failed"],
    )


def _scale_name(parameter: Parameter) -> str:
    if parameter.choices:
        return "choice"
    if parameter.step:
        return f"steps of {setting_text(parameter.step)}"
    return "log" if parameter.log else "linear"


def _setting_title(experiment: Experiment, key: str) -> str:
    name = setting_name(experiment.study, key)
    if key in experiment.report.names:
        return name
    return key if name in key else f"{key} ({name})"


def _best_cell(value: object, is_at_edge: bool) -> str:
    if is_at_edge and isinstance(value, int | float):
        return Cell(Number(text=f"{setting_text(value)}‡", value=value, figures=(("at edge", 1),)))
    return setting_text(value)


def space_table(experiment: Experiment) -> Table | None:
    """Tabulate the ranges that each sweep searched, and the best values that it found."""
    searches = experiment.searches()
    sweeps = {sweep.study_id: sweep for _, sweep in searches}

    def block(sweep: StudyRecord) -> tuple[str, list[list[str]]]:
        best, at_edge = best_params(sweep), edges(sweep)
        rows = [
            [
                _setting_title(experiment, key),
                range_text(declared),
                _scale_name(declared),
                ", ".join(
                    f"{setting_name(experiment.study, other)} is "
                    + " or ".join(map(setting_text, values))
                    for other, values in declared.when.items()
                ),
                _best_cell(best.get(key, ""), key in at_edge),
            ]
            for key, declared in sweep.sweep.space.items()
        ]
        arms = experiment.arms_tuned_by(sweep)
        tuned = [label for arm in arms for label in experiment.labels(arm)]
        solver = marked(display_name(experiment.report, sweep.sweep.solver), tuned)
        title = f"{solver}, {counted(len(sweep.phase('search')), 'trial')}"
        return f"Sweep {sweep.name}: {title}" if len(sweeps) > 1 else title, rows

    rows, blocks = stacked([block(sweep) for sweep in sweeps.values()])
    if not rows:
        return None
    notes = labels_note(label for arm, _ in searches for label in experiment.labels(arm))
    if any(map(edges, sweeps.values())):
        notes.append("‡ At the edge of its range, or of the part that was tried.")
    table = Table(
        caption=Caption("The search space and the best values found", search_scope(experiment)),
        header=["Setting", "Range", "Scale", "Only when", "Best"],
        rows=rows,
        blocks=blocks,
        n_text_columns=4,
        notes=notes,
    )
    return table if any(row[3] for row in rows) else table.without("Only when")
