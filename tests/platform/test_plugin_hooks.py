"""The optional methods of a model, and settings that are sequences."""

import shlex
from pathlib import Path

import pytest
import torch

import raven_platform as rp
from common import (
    CPU,
    TINY,
    final_weights,
    finish,
    same_weights,
    table,
    tiny_flags,
    tiny_job,
    tiny_setup,
    write_dataset,
)
from raven_platform.errors import InputError
from raven_platform.runs import log
from raven_platform.workspace.workspace import Workspace
from raven_solvers.hooks import labels_asked_for
from raven_solvers.plugins.gathering import read_source
from raven_solvers.plugins.loading import load_plugin
from raven_solvers.registry import SOLVERS

PLUGIN = """
import numpy as np
import torch
from torch import nn
from torch.optim import lr_scheduler as schedulers
from raven_solvers import ModelSettings

class Settings(ModelSettings):
    widths: tuple[int, ...] = (4,)
    shares: list[float] = [0.5]

class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        self.first, self.last = nn.Linear(size * size, sum(settings.widths)), nn.LazyLinear(1)

    def forward(self, panels):
        return self.last(self.first(panels[:, 8:].flatten(2))).squeeze(2)
"""
TOTAL = "total=nn.functional.cross_entropy(self(panels), targets)"


@pytest.fixture
def plugin(tmp_path):
    def write(method="", body="pass"):
        text = f"{PLUGIN}\n    def {method}:\n        {body}\n" if method else PLUGIN
        (tmp_path / "mine.py").write_text(text)
        return str(tmp_path / "mine.py")

    return write


def curve(workspace, name):
    return list(table(workspace, "metrics").query("name == @name").sort_values("step").value)


def test_losses_gets_labels_and_progress_by_name_and_may_log_plain_numbers(
    plugin, dataset, workspace
):
    shapes = "assert (rules.shape[1:], objects.shape[1:]) == ((8, 9), (16, 2, 9, 3))"
    figures = "done=progress, bits=rules.sum((1, 2)).mean(), count=(objects[..., 0] >= 0).sum()"
    method = "losses(self, panels, targets, progress, *, objects, rules, unused=1)"
    solver = plugin(method, f"{shapes}; return dict({TOTAL}, {figures})")
    run = finish(tiny_job(dataset, workspace, solver=solver))
    assert run.labels == ["objects", "rules"]
    assert curve(workspace, "loss/done") == pytest.approx([0.05, 0.25, 0.45, 0.65, 0.85])
    assert set(curve(workspace, "loss/bits")) == {3 + 2 + 2 + 2}
    assert set(curve(workspace, "loss/count")) == {16 * TINY["train.batch_size"]}


def test_data_without_the_labels_is_refused(plugin, platform, tmp_path):
    plugin("losses(self, panels, targets, objects)", f"return dict({TOTAL})")
    write_dataset(tmp_path / "data")
    status, output = platform("train", "mine.py", "--data", "data", *tiny_flags(solver="mine.py"))
    assert (status, "needs object labels" in output) == (2, True)


def test_our_solvers_have_a_parameter_for_each_label_that_they_declare():
    for solver in SOLVERS.values():
        preset = solver.presets["paper"].items()
        own = {key[len("model.") :]: each for key, each in preset if key.startswith("model.")}
        needed = solver.family.settings(**own).labels_needed()
        assert needed <= labels_asked_for(solver.family.model_class, "losses"), solver.name


@pytest.mark.parametrize(
    ("method", "is_renamed"),
    [
        ("losses(self, x, y)", False),
        ("losses(self, x, y, rules=None)", True),
        ("configure_optimizers(self, train)", True),
    ],
)
def test_only_a_hook_that_was_ignored_before_renames_a_plugins_runs(method, is_renamed, plugin):
    source = read_source(Path(plugin(method)))
    assert (load_plugin(source).family.revision != source.revision) == is_renamed


def test_the_schedule_scales_the_rates_of_the_models_own_optimiser(plugin, dataset, workspace):
    groups = "[{'params': self.last.parameters(), 'lr': 0.5}, {'params': self.first.parameters()}]"
    solver = plugin("configure_optimizers(self, train)", f"return torch.optim.SGD({groups}, lr=0)")
    settings = {"train.decay": "step", "train.milestones": 0.5, "train.warmup": 0}
    job = tiny_job(dataset, workspace, settings, solver)
    weights = final_weights(workspace, finish(job).run_id)
    assert curve(workspace, "lr") == pytest.approx([0.5, 0.5, 0.05, 0.05, 0.05])
    quicker = finish(tiny_job(dataset, workspace, settings | {"train.steps": 4}, solver))
    others = final_weights(workspace, quicker.run_id)
    assert torch.equal(weights["first.weight"], others["first.weight"])
    assert not torch.equal(weights["last.weight"], others["last.weight"])


@pytest.mark.parametrize(
    ("scheduler", "rates"),
    [
        ("StepLR(own, 4, 0.5)", [1, 1, 0.5, 0.5, 0.25]),
        (
            "LambdaLR(own, lambda step: np.float64(1) / (1 + step))",
            [1 / x for x in (2, 4, 6, 8, 10)],
        ),
        ("ReduceLROnPlateau(own, 'max', 0.5, 0, 9, 'abs')", [1, 1, 0.5, 0.25, 0.125]),
    ],
)
def test_the_models_own_scheduler_steps_and_is_checkpointed(
    scheduler, rates, plugin, dataset, workspace, tmp_path
):
    body = f"own = torch.optim.Adam(self.parameters(), 0.01); return own, schedulers.{scheduler}"
    solver = plugin("configure_optimizers(self, train)", body)
    other = Workspace.create(str(tmp_path / "other"))
    next(run for run in tiny_job(dataset, other, solver=solver).run(CPU) if run.steps == 6)
    run_id, _ = (finish(tiny_job(dataset, x, solver=solver)).run_id for x in (workspace, other))
    assert curve(workspace, "lr") == curve(other, "lr") == pytest.approx([x / 100 for x in rates])
    assert same_weights(final_weights(workspace, run_id), final_weights(other, run_id))


def test_a_search_over_what_the_models_own_optimiser_ignores_is_refused(plugin, tmp_path):
    plugin(
        "configure_optimizers(self, train)", "return torch.optim.SGD(self.parameters(), train.lr)"
    )
    study = tmp_path / "s.yaml"
    study.write_text("solver: mine.py\nspace: {train.lr: {low: 0.1, high: 1}}")
    assert tiny_setup(study, solver="mine.py").space.parameters
    study.write_text(study.read_text().replace("train.lr", "train.weight_decay"))
    with pytest.raises(InputError, match=r"train\.weight_decay is searched, but has no effect"):
        tiny_setup(study, solver="mine.py")


def test_its_own_metrics_are_averaged_over_the_problems(plugin, dataset, workspace):
    body = "return self(panels), {'constant': rules[:, 1, 0]}"
    solver = plugin("forward_with_metrics(self, panels, rules)", body)
    run = finish(tiny_job(dataset, workspace, solver=solver))
    (part,) = dataset.split("val")
    share = part.open()[:]["rule_matrix"][:, 1, 0].mean()
    assert 0 < share < 1
    assert curve(workspace, "val/constant") == pytest.approx([share] * 5)
    assert run.labels == []


FAULTS = {
    "configure_optimizer(self, train)": ("pass", "name it `configure_optimizers`"),
    "configure_optimisers(self, train)": ("pass", "name it `configure_optimizers`"),
    "loses(self, panels, targets)": ("pass", "name it `losses`"),
    "losses(self, panels, targets, rule=None)": ("pass", "the parameter rule of Model.losses"),
    "losses(self, panels, targets, epoch)": ("pass", "it may ask for rules, "),
    "forward(self, panels, targets)": ("pass", "the parameter targets of Model.forward"),
    "configure_optimizers(self, train)": ("return {}", "must return a torch optimiser"),
    "configure_optimizers(self)": ("pass", "its optimiser fails: TypeError"),
    "forward_with_metrics(self, panels, rules)": (
        "return self(panels) + rules[:, :, 0], {}",
        "the same scores as forward",
    ),
    "forward_with_metrics(self, x)": (
        "return self(x), {'accuracy': x[:, 0, 0, 0]}",
        "rename yours",
    ),
    "forward_with_metrics(self, y)": ("return self(y), {'ink': y.mean()}", "for each problem"),
}


@pytest.mark.parametrize("method", FAULTS)
def test_a_faulty_hook_is_refused(method, plugin, dataset, workspace):
    body, message = FAULTS[method]
    with pytest.raises(InputError) as raised:
        tiny_job(dataset, workspace, solver=plugin(method, body))
    assert message in str(raised.value)


@pytest.mark.parametrize("method", ["loss_fn", "forward_once", "compute_metrics", "_losses"])
def test_other_methods_are_allowed(method, plugin, dataset, workspace):
    assert tiny_job(dataset, workspace, solver=plugin(f"{method}(self)")).spec.run_id


def test_train_loss_is_refused_where_it_would_be_ignored(plugin, dataset, workspace):
    binary = {"train.loss": "binary"}
    with pytest.raises(InputError, match="takes no `answer_loss`"):
        tiny_job(dataset, workspace, binary, plugin("losses(self, panels, targets)", "pass"))
    body = "return dict(total=answer_loss(self(panels), targets))"
    solvers = (lambda: plugin("losses(self, panels, targets, answer_loss)", body), plugin)
    runs = [finish(tiny_job(dataset, workspace, binary, write())) for write in solvers]
    assert same_weights(*(final_weights(workspace, run.run_id) for run in runs))


@pytest.mark.parametrize("text", ["[8, 16]", "(8, 16)", "8,16", "[8,16]"])
def test_a_sequence_may_be_typed_in_the_usual_ways(text, plugin, dataset, workspace):
    settings = {"model.widths": text, "model.shares": "0.25"}
    model = tiny_job(dataset, workspace, settings, plugin()).spec.model
    assert (model.widths, model.shares) == ((8, 16), [0.25])


@pytest.mark.parametrize(("text", "message"), [("[0,1, 0,5]", "ambiguous"), ("[a]", "number")])
def test_a_faulty_sequence_is_refused(text, message, plugin, dataset, workspace):
    with pytest.raises(InputError, match=message):
        tiny_job(dataset, workspace, {"model.shares": text}, plugin())


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_sequences_are_searched_resumed_reported_and_reproduced(
    plugin, platform, workspace, tmp_path
):
    plugin()
    space = (
        "{model.widths: {choices: [[2], [2, 3], [4, 4]]}, model.shares: {choices: [[1], [2, 3]]}}"
    )
    (tmp_path / "s.yaml").write_text(f"solver: mine.py\nspace: {space}\nconfirm: {{candidates: 1}}")
    words = ["sweep", "s.yaml", "--executor", "inline", "--seeds", 1, *tiny_flags(solver="mine.py")]
    assert platform(*words, "--trials", 2)[0] == 0
    status, output = platform(*words, "--trials", 7)
    assert (status, "No setting was left to try after 6 trials" in output) == (0, True), output
    study = rp.load_results(workspace.folder.path).study("s")
    assert set(study.trials["model.widths"]) == {(2,), (2, 3), (4, 4)}
    (report,) = tmp_path.glob("workspace/reports/*/report.md")
    assert "[2, 3]" in report.read_text().replace("\\", "")

    before = workspace.results.run_ids()
    for text in (output, report.read_text()):
        command = next(line for line in text.splitlines() if "platform train" in line)
        assert platform(*shlex.split(command)[1:])[0] == 0
    assert workspace.results.run_ids() == before


def test_what_a_run_prints_is_kept_after_its_recipe(plugin, dataset, workspace, monkeypatch):
    body = f"print('at', progress); assert progress < 0.7; return dict({TOTAL})"
    solver = plugin("losses(self, panels, targets, progress)", body)
    job = tiny_job(dataset, workspace, solver=solver)
    next(run for run in job.run(CPU) if run.steps == 2)
    print("the caller's own line")
    assert finish(job).status == "failed"
    recipe = [
        "Optimiser: Muon for linear maps and AdamW for the rest, rate 0.01, cosine decay, "
        "weight decay 0.1, gradients clipped at 1",
        "Augmentation: flips and turns, jitter 0.2",
    ]
    steps = [f"at {step / 10}" for step in range(8)]
    name = log.log_name(job.spec.run_id)
    kept = workspace.checkpoints.read(name).decode().splitlines()
    assert kept == [*recipe, *steps[:2], *recipe, *steps[2:]]

    monkeypatch.setattr(log, "MAX_BYTES", 200)
    finish(job)
    content = workspace.checkpoints.read(name)
    assert (len(content), content[:9], content[-7:]) == (200, b"Optimiser", b"at 0.7\n")
