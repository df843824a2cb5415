import pytest
import torch

from common import CPU, write_dataset
from raven_data.cache.prepare import prepare
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import folder_sources, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_solvers.settings import TrainSettings
from raven_solvers.training import batches
from raven_solvers.training.augmentation import drawn_symmetries, jittered, reflected
from raven_solvers.training.batches import Batches, to_ink


def rng():
    return torch.Generator().manual_seed(0)


def test_each_epoch_holds_every_problem_once_with_its_target_in_a_new_order(dataset):
    (part,) = dataset.split("train")
    epochs = Batches([part], TrainSettings(batch_size=part.count), seed=0, device=CPU)

    def listed(panels, targets, *_):
        return [(each.numpy().tobytes(), int(t)) for each, t in zip(panels, targets, strict=True)]

    records = part.open()[:]
    stored = listed(to_ink(torch.tensor(records["panels"])), records["target"])
    first, second = (listed(*epochs.at(step)) for step in (0, 1))
    assert first != second
    assert sorted(first) == sorted(second) == sorted(stored)


def test_augmentation_leaves_the_order_of_the_data_alone(dataset):
    plain, augmented = (
        Batches(dataset.split("train"), TrainSettings(batch_size=50, **more), 0, CPU).at(3)
        for more in ({}, {"augment": True, "jitter": 0.2})
    )
    assert torch.equal(plain[1], augmented[1])
    assert not torch.equal(plain[0], augmented[0])


@pytest.mark.parametrize(
    ("layout", "n_forms", "panels_differ"),
    [("center_single", 8, True), ("distribute_four", 2, False)],
)
def test_panels_turn_only_as_the_layout_allows(layout, n_forms, panels_differ):
    panels = torch.arange(4.0).view(2, 2).expand(100, 16, 2, 2)
    turned = reflected(
        panels, drawn_symmetries([LAYOUTS[layout]] * 100, torch.rand(100, 16, generator=rng()))
    )
    assert len(turned.flatten(0, 1).unique(dim=0)) == n_forms
    assert (turned != turned[:, :1]).any() == panels_differ


def test_jitter_treats_all_panels_of_a_problem_alike():
    shades = torch.linspace(0.1, 1, 16)[:, None, None]
    panels = torch.rand(8, 8, generator=rng()) * shades.expand(20, 16, 1, 1)
    draws = torch.rand(4, 20, generator=rng())
    changed = jittered(panels, 0.3, draws)
    torch.testing.assert_close(changed, changed[:, -1:] * shades)
    assert len(changed.unique(dim=0)) == 20
    torch.testing.assert_close(jittered(panels, 0.0, draws), panels)


def test_hidden_wrong_options_never_show_and_a_larger_count_only_adds(dataset):
    (part,) = dataset.split("train")

    stored = {record["number"]: record["panels"] for record in part.open()[:]}

    def seen(n_wrong, seed, step):
        settings = TrainSettings(batch_size=part.count, wrong_options=n_wrong)
        batch = Batches([part], settings, seed, CPU).at(step)
        assert batch.panels.shape[1] == 9 + n_wrong
        options = {}
        for panels, target, record in zip(*batch[:3], strict=True):
            whole = to_ink(torch.tensor(stored[record["number"]])[None])[0]
            assert torch.equal(panels[:8], whole[:8])
            assert torch.equal(panels[8 + target], whole[8 + record["target"]])
            options[record["number"]] = {each.numpy().tobytes() for each in panels[8:]}
        return options

    one, three = seen(1, seed=0, step=0), seen(3, seed=0, step=0)
    assert one == seen(1, seed=1, step=1)
    assert all(one[number] <= three[number] for number in one)


@pytest.mark.parametrize("kind", ["scenes", "files", "resident files"])
def test_steps_drawn_together_as_on_a_gpu_equal_single_ones(kind, tmp_path, monkeypatch):
    sources = generated_sources(Recipe(), ("center_single", "distribute_four"), 20)
    if kind != "scenes":
        write_dataset(tmp_path, 20)
        write_dataset(tmp_path, 20, "distribute_four", seed=1)
        sources = folder_sources(tmp_path, ())
    parts, settings = prepare(sources, 16).split("train"), TrainSettings(batch_size=5, augment=True)
    singly = list(Batches(parts, settings, 0, CPU).over(range(3, 12)))
    monkeypatch.setattr(batches, "free_memory", lambda _: 2**30 if kind == "resident files" else 0)
    ours = Batches(parts, settings, 0, CPU)
    assert {each._resident is not None for each in ours._problems} == {kind == "resident files"}
    together = ours._on_device(range(3, 12), ours._fetch(range(3, 12)))
    for batch, expected in zip(together, singly, strict=True):
        assert torch.equal(batch.panels, expected.panels)
        assert batch.records["target"].tolist() == expected.targets.tolist()
        assert (batch.records.tobytes(), batch.layouts) == (
            expected.records.tobytes(),
            expected.layouts,
        )
