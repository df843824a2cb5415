"""Pick a rate and a batch size by short runs of ACT1, then train Table I's arms with them."""

import time
from functools import partial
from itertools import product

import yaml

from one_gpu.checks import repairs
from one_gpu.session import Figures, Session, dataset_of
from one_gpu.timings import n_timed, seconds_a_step
from raven_platform.runs.job import Job
from raven_platform.runs.scoring import ScoringJob
from raven_platform.study.load import load_study
from raven_platform.study.setup import Setup
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.learner import Learner

# The most valuable first. ACT2 goes on from ACT3's first stage, and so costs little.
ARMS = {
    "Johnny ACT1": "johnny-act1",
    "Johnny ACT3": "johnny-act3",
    "Johnny ACT2": "johnny-act2",
    "Johnny ACT4": "johnny-act4",
    "Johnny ACT4-": "johnny-act4-straw",
    "RS-Tran": "rs-tran",
    "SCL": "scl",
    "Options only": "options-only",
}
_OWN_RATE = ("scl", "options-only")  # their recipe is not Johnny's
_BATCH_FACTORS, _RATE_FACTORS = (1, 2), (0.5, 1, 2)  # of the preset's
_SHORT_SHARE = 1 / 20  # of an arm's time
_STARTING_SECONDS = 60  # of a run, at most: building and compiling, and the steps to a checkpoint
_LEAST_STEPS = 5


def pick_recipe(session: Session, minutes: float) -> Figures:
    """All short runs get the same time, and are compared on validation."""
    base = session.study("johnny-act1").settings({})[1]
    tried = []
    for batch_factor, rate_factor in product(_BATCH_FACTORS, _RATE_FACTORS):
        size, rate = batch_factor * base.batch_size, rate_factor * base.lr
        pace = session.once(f"pace at batch {size}", partial(_pace, session, size, minutes))
        if "error" not in pace:
            recipe = {"train.batch_size": size, "train.lr": rate, "train.steps": pace["steps"]}
            short = session.once(f"try batch {size}, rate {rate:g}", partial(_try, session, recipe))
            tried.append((short.get("val", 0), -rate, recipe))
    if not tried:
        raise SystemExit("ACT1 cannot take a step; its figures tell why")
    return session.once("recipe", lambda: max(tried, key=lambda each: each[:2])[2])


def train_arms(session: Session, recipe: Figures) -> None:
    """Also write the ablation that finds these runs on hand, and typesets them."""
    arms = {}
    for arm, solver in ARMS.items():
        changes = {
            key: x for key, x in recipe.items() if key != "train.lr" or solver not in _OWN_RATE
        }
        study = session.study(solver, changes | repairs(session, solver))
        arms[arm] = {"solver": solver} | {
            x: study.fixed[x] for x in study.stated if x in study.fixed
        }
    data = study.data.model_dump(mode="json", exclude_defaults=True)
    file = session.folder / "table1.yaml"

    def declare(names: list[str]) -> None:
        document = {"ablate": {"seeds": 1}, "data": data, "arms": {x: arms[x] for x in names}}
        file.write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")

    declare(list(arms))
    ablation = load_study(str(file), "gpu", {})
    try:
        for arm, cell in ablation.arms.items():
            session.once(f"train {arm}", partial(_train, session, cell.setup, ablation.seeds[0]))
    finally:
        declare([arm for arm in arms if "test" in session.figures().get(f"train {arm}", {})])


def _pace(session: Session, size: int, minutes: float) -> Figures:
    session.allow(_STARTING_SECONDS)
    changes = {"train.batch_size": size} | repairs(session, "johnny-act1")
    study = session.study("johnny-act1", changes)
    data = dataset_of(study.data)
    learner = Learner(study.spec({}, data, 0), data, session.device, ALONE)
    seconds = seconds_a_step(learner.train, 0, n_timed(session.device))
    return {"ms a step": 1000 * seconds, "steps": max(int(60 * minutes / seconds), _LEAST_STEPS)}


def _try(session: Session, recipe: Figures) -> Figures:
    steps = max(int(_SHORT_SHARE * recipe["train.steps"]), _LEAST_STEPS)
    changes = recipe | {"train.steps": steps, "train.validations": 2}
    study = session.study("johnny-act1", changes | repairs(session, "johnny-act1"))
    return _trained(session, _job(session, study, 0))


def _train(session: Session, study: Setup, seed: int) -> Figures:
    job = _job(session, study, seed)
    figures = _trained(session, job)
    scoring = ScoringJob(job, dataset_of(study.data))
    scoring.run(session.device)
    rows = session.workspace.results.first_scoring(scoring.scored)
    by_layout = {row.layout: row.correct / row.n for row in rows}
    return figures | {"test": sum(by_layout.values()) / len(by_layout), "by layout": by_layout}


def _job(session: Session, study: Setup, seed: int) -> Job:
    data = dataset_of(study.data)
    return Job(study.spec({}, data, seed), data, study.data, session.workspace)


def _trained(session: Session, job: Job) -> Figures:
    """A slice can end at any checkpoint, if the next would come too late."""
    session.allow(_STARTING_SECONDS)
    last = time.monotonic()
    for index, run in enumerate(job.run(session.device)):
        print(f"{run.solver}: step {run.steps:,} of {job.spec.train.steps:,}", flush=True)
        taken, last = time.monotonic() - last, time.monotonic()
        if index and run.status == "partial":
            session.allow(1.5 * taken)
    if run.status == "failed":
        raise RuntimeError(run.error)
    return {"run": run.run_id, "val": run.val_accuracy or 0, "seconds": run.train_seconds}
