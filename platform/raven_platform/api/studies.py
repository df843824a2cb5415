"""Load, estimate and run a sweep or an ablation."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from raven_platform.api.calls import PathLike, location_of, place_flags, profile_of, public_call
from raven_platform.api.results import StudyResults
from raven_platform.cluster.discovery import find_clusters
from raven_platform.environment import configure_environment
from raven_platform.errors import InputError, WorkError, quoted
from raven_platform.events import OnEvent, ignore
from raven_platform.execution.resources import Device, ExecutorName, default_profile
from raven_platform.study import load
from raven_platform.study.overrides import as_text, override_layer
from raven_platform.study.study import Study
from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.warnings import failure_lines, study_failure
from raven_reports.store import load_studies
from raven_solvers.solver import Profile

if TYPE_CHECKING:  # these import torch, which a slip in a study should not have to wait for
    from raven_platform.driver.estimate import Estimate
    from raven_platform.driver.target import Target

StudySource = PathLike | Mapping[str, Any]


@public_call()
def load_study(
    source: StudySource,
    *,
    profile: Profile | None = None,
    overrides: Mapping[str, Any] | None = None,
    datasets: Mapping[str, PathLike] | None = None,
    name: str | None = None,
) -> Study:
    """Load and check a sweep or an ablation from a name, a YAML file, or a dict with its keys.

    `profile` is `gpu` by default if this machine has one, and otherwise `laptop`. `overrides` fix
    settings as `--set` does. `datasets` gives folders to an ablation's datasets by their names.
    `name` replaces the file's name, and is part of the study's id.

    Example:
        >>> study = load_study("act3", profile="laptop", overrides={"train.steps": 600})
    """
    profile, options = profile_of(profile), override_layer(overrides)
    folders, name = as_text(datasets or {}, "datasets"), name and str(name)
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"a study is loaded from a name, a path or a dict, got {quoted(source)}")
    if isinstance(source, Mapping):
        return load.load_study(source, profile, options, folders, name)
    study = load.load_study(os.fspath(source), profile, options, folders, name)
    words = ["platform", "ablate", os.fspath(source), "--profile", profile]
    for key, entry in options.items():
        value = entry.value
        if isinstance(value, list | dict):
            is_flat = (
                isinstance(value, list) and value and all(isinstance(each, str) for each in value)
            )
            value = ", ".join(value) if is_flat else json.dumps(value)
        words += ["--set", f"{key}={value}"]
    for key, folder in folders.items():
        words += ["--data", f"{key}={folder}"]
    return study if name else replace(study, command=shlex.join(words))


def run_study(
    study: Study | StudySource,
    *,
    workspace: PathLike | None = None,
    cluster: PathLike | None = None,
    local: bool = False,
    executor: ExecutorName | None = None,
    device: Device | None = None,
    test: bool = True,
    on_event: OnEvent = ignore,
) -> StudyResults:
    """Run what is missing of a sweep or an ablation, write its report, and return its results.

    The arguments are those of `platform sweep`, so a launched cluster is used unless `local` is
    set. The driver runs in a process of its own, except with `executor="inline"`. `on_event` is
    called in this process as the work goes on. If runs fail, the rest are still trained and
    reported before WorkError is raised. With `test=False`, the test split stays unscored.

    Example:
        >>> done = run_study("act3", workspace="workspace")
        >>> done.best_settings
    """
    with open_target(workspace, cluster, local, executor, device) as target:
        study = _loaded(study, target)
        flags = place_flags(workspace, cluster, local)
        if not test:
            study, flags = study.without_test(), [*flags, "--no-test"]
        command = study.command and f"{study.command} {shlex.join(flags)}".strip()
        done = run_on(target, replace(study, command=command), on_event)
        if failure := study_failure(done.record):
            raise WorkError("\n".join([failure, *failure_lines(Experiment(done.record))]))
    return done


def estimate(
    study: Study | StudySource,
    *,
    workspace: PathLike | None = None,
    cluster: PathLike | None = None,
    local: bool = False,
    executor: ExecutorName | None = None,
    device: Device | None = None,
) -> "Estimate":
    """Count the runs that `run_study` would train, and time a few steps. Nothing is stored.

    Example:
        >>> needs = estimate("acts")
        >>> needs.runs, needs.seconds, needs.gpu_hours, needs.dollars
    """
    with open_target(workspace, cluster, local, executor, device) as target:
        return target.estimate(_loaded(study, target))


@contextmanager
def open_target(
    workspace: PathLike | None,
    cluster: PathLike | None,
    local: bool,
    executor: ExecutorName | None,
    device: Device | None,
) -> Iterator["Target"]:
    """Choose between this machine and a cluster, as docs/cluster.md describes."""
    location, file = location_of(workspace), None if cluster is None else os.fspath(cluster)
    if executor == "inline" and file:
        raise InputError("--executor inline runs on this machine; leave out it or --cluster")
    with public_call():
        from raven_platform.driver.target import Target  # joblib sets a variable as it is imported

        configure_environment()
        clusters = find_clusters(file, local or executor == "inline")
        if clusters and (clusters[0].is_up or file):
            from raven_platform.cluster.target import ClusterTarget

            target: Target = ClusterTarget(clusters[0], location, executor, device)
        else:
            down = "".join(f" ({each} is down)" for each in clusters)
            target = Target(location, executor, device, f"this machine{down}")
        with target:
            yield target


def run_on(target: "Target", study: Study, on_event: OnEvent) -> StudyResults:
    finished = target.run(study, on_event)
    (record,) = load_studies(Workspace.existing(target.here).results, finished.study_id)
    return StudyResults(record, finished.report)


def _loaded(study: Study | StudySource, target: "Target") -> Study:
    if isinstance(study, Study):
        return study
    return load_study(study, profile=default_profile(target.device))
