"""Say what a reader must know before trusting the tables: gaps, failures and mixed provenance."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.analysis.search import edge_warnings
from raven_reports.published.forms import FORMS, undeclared_columns
from raven_reports.report.captions import counted
from raven_reports.store.study import StudyRecord

_REBUILD = "Repeat the study's command, which rebuilds what is missing."
_REPEAT_CALL = "repeat the call that made the study"


def gaps(experiment: Experiment) -> list[tuple[str, str | None]]:
    """Describe what an ablation lacks, each gap with the shell command that fills it.

    A study that was given as a Python dict has no command. Its gaps come with None, and their text
    says to repeat the call.
    """
    if not experiment.study.is_ablation:
        return []
    declared = experiment.study.ablation
    scores = [group.score(validation=declared.withholds_test) for group in experiment.groups()]
    lacking = {
        "missing": sum(each.n_missing for each in scores),
        "failed": sum(each.n_failed for each in scores),
    }
    found: list[tuple[str, str | None]] = []
    if counts := " and ".join(f"{count} {what}" for what, count in lacking.items() if count):
        total = counted(sum(len(group.seeds) for group in experiment.groups()), "result")
        text = f"Of {total}, one for each arm, dataset and seed: {counts}."
        if lacking["failed"]:
            text += " A run that diverged is not tried again."
        if declared.command:
            found.append((f"{text} To run the rest:", declared.command))
        else:
            found.append((f"{text} To run the rest, {_REPEAT_CALL}.", None))
    form = FORMS.get(declared.table or "")
    if form and not declared.withholds_test and (columns := undeclared_columns(experiment, form)):
        text = f"The study leaves out {', '.join(columns)} of the published table."
        if not declared.command:
            found.append((f"{text} To fill it, {_REPEAT_CALL}, with those added.", None))
        else:
            command = _with_all_layouts(declared.command, "Center" in form.columns)
            if command != declared.command:
                found.append((f"{text} To fill it:", command))
    return found


def _with_all_layouts(command: str, is_raven: bool) -> str:
    """Ask for every layout. Without --layout, a study on PGM runs every regime in its file."""
    words = shlex.split(command)
    kept = [
        word
        for before, word in pairwise(["", *words])
        if "--layout" not in (before, word.partition("=")[0])
    ]
    return shlex.join([*kept, "--layout", "all"] if is_raven else kept)


def failure_lines(experiment: Experiment) -> list[str]:
    """Return a line for each failed trial, with its run and the first line of its error."""
    study = experiment.study
    return [
        (
            f"{trial.arm} on {trial.dataset}, seed {trial.seed}"
            if study.is_ablation
            else f"{trial.phase} trial {trial.number}"
        )
        + f" (run {trial.run_id}): "
        + study.error(trial).partition("\n")[0]
        for trial in (experiment.trials() if study.is_ablation else study.trials)
        if trial.state == "failed"
    ]


def warnings(
    experiment: Experiment, effects: Mapping[Group, Effect], predictions: PredictionReader
) -> list[str]:
    """Return the reasons to doubt a report's numbers, such as mixed code or missing predictions."""
    sweeps = {sweep.study_id: sweep for _, sweep in experiment.searches()}
    found = [each for sweep in sweeps.values() for each in edge_warnings(sweep)]
    found += _tuned_elsewhere(experiment)
    code = Counter(
        " ".join([run.version, *filter(None, [(run.commit or "")[:8]])])
        for run in experiment.runs(experiment.trials())
        if run.version
    )
    if len(code) > 1:
        versions = ", ".join(f"{name} ({counted(code[name], 'run')})" for name in sorted(code))
        found.append(f"The runs were trained with different versions of the code: {versions}.")
    for benchmark in experiment.benchmarks:
        tested = defaultdict(set)
        for arm in experiment.arms:
            for (_, layout), trial in experiment.group(arm, benchmark).trial_for.items():
                tested[layout].add(trial.test)
        if mixed := sorted({each for ids in tested.values() if len(ids) > 1 for each in ids}):
            found.append(
                f"The runs of {benchmark.name} were scored on different data: {', '.join(mixed)}."
            )
    found += [
        f"{group.arm.name} gets the very same problems of {group.benchmark.name} right as the "
        "reference, on every seed. Its changes may have no effect."
        for group, effect in effects.items()
        if effect.difference and effect.difference.interval == (0, 0)
    ]
    found += [
        f"Not every seed of {group.arm.name} on {group.benchmark.name} is compared: "
        "predictions are absent, or are of other problems than the reference's. "
        f"{_REBUILD}"
        for group in experiment.groups()
        if _n_pairs(experiment, group) > (effects[group].n_pairs if group in effects else 0)
        and not (group in effects and effects[group].verdict in ("open", "out of budget"))
    ]
    found += [small_test_warning(group) for group, each in effects.items() if each.lacks_problems]
    return found + _lost_results(experiment, predictions)


def small_test_warning(group: Group) -> str:
    return (
        f"The test set of {group.benchmark.name} seems too small for any number of seeds to decide "
        f"{group.arm.name}. A new study with more test problems, or a wider ablate.margin, may."
    )


def _lost_results(experiment: Experiment, predictions: PredictionReader) -> list[str]:
    found = []
    overlaps = {group.overlap for group in experiment.groups()}
    if runs := sorted({run for each in overlaps for run in each.uncounted_runs()}):
        found.append(
            f"The tables leave out {counted(len(runs), 'run')} whose predictions are missing "
            f"({', '.join(runs)}). Without them, a run cannot be scored on the same problems as "
            f"the others. {_REBUILD}"
        )
    # With several arms, the comparison has told of missing predictions.
    for group in experiment.groups() if len(experiment.arms) == 1 else ():
        scored = (place for place in group.trial_for if group.scoring(*place))
        if any(predictions.outcomes(group, *place) is None for place in scored):
            found.append(
                f"Some predictions on {group.benchmark.name} are missing, so the accuracy by rule "
                f"and by attribute lacks seeds. {_REBUILD}"
            )
    if not experiment.study.is_ablation:  # an ablation's gaps come with their command
        (group,) = experiment.groups()
        scores = [group.score(validation=True)]
        if experiment.study.scores_test:
            scores.append(group.score())
        lacks_front = experiment.study.sweep.front and not experiment.has_all_scores()
        if lacks_front or any(each.n_missing for each in scores):
            found.append(f"Some scores of the chosen settings are missing. {_REBUILD}")
    return found


def _tuned_elsewhere(experiment: Experiment) -> list[str]:
    found = []
    for arm, sweep in experiment.searches():
        tuned = (each for each in experiment.trials(arm) if each.sweep == sweep.study_id)
        if others := {run.dataset for run in experiment.runs(tuned)} - {sweep.row.dataset}:
            found.append(
                f"{arm.name} trains on {', '.join(sorted(others))}, with settings that sweep "
                f"{sweep.name} tuned on other data: {sweep.row.dataset}."
            )
    return found


def _n_pairs(experiment: Experiment, group: Group) -> int:
    reference = experiment.group(experiment.reference, group.benchmark)
    return 0 if group is reference else len({*group.score().by_seed} & {*reference.score().by_seed})


def study_failure(study: StudyRecord) -> str | None:
    """Say why a study that has ended counts as failed, if it does. To diverge is no failure."""
    if not study.is_ablation:
        return None if study.winner() else "no settings could be confirmed, since trials failed"
    declared = study.ablation
    arms = {arm.name for arm in declared.arms}  # a removed arm no longer counts
    trials = (
        x for x in study.trials if x.arm in arms and x.seed in declared.seeds_of(x.arm, x.dataset)
    )
    runs = (study.runs.get(trial.run_id) for trial in trials)
    if not any(run and run.status == "failed" for run in runs):
        return None
    return (
        "some runs failed; repeat the command to retry them. "
        "One that stalled or timed out is retried only once its limit is raised."
    )
