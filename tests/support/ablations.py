"""Small ablations, which the real driver runs in this process."""

from common import assignments, driver_of
from raven_data.cache.prepare import prepare
from raven_platform.driver.plan import Plan
from raven_platform.study.load import load_study
from raven_platform.study.overrides import assignment_layer
from raven_platform.trials.comparison import Comparison


def tiny_ablation(file, settings=None, folders=None):
    options = assignment_layer(assignments({"ablate.seeds": 2} | (settings or {})))
    return load_study(str(file), "laptop", options, folders)


def written(folder, text, settings=None, folders=None):
    (folder / "study.yaml").write_text(text, encoding="utf-8")
    return tiny_ablation(folder / "study.yaml", settings, folders)


def comparison_of(ablation, workspace):
    plan = Plan.of(ablation, prepare)
    context, declared, planned = driver_of(plan, workspace).line_up()
    context.log.declare(plan.tasks[0].train.name, declared)
    return Comparison(context, [(run.trial, run.job) for run in planned])


def run_inline(ablation, workspace):
    """Train what is missing of an ablation, and score it."""
    driver = driver_of(Plan.of(ablation, prepare), workspace)
    driver.test(driver.compare())
