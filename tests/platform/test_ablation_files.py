"""From an ablation's file to its arms and datasets."""

import re

import pytest

from ablations import written
from common import REPOSITORY
from raven_platform.errors import InputError
from raven_platform.study.load import load_study
from raven_platform.study.yaml_reader import is_ablation, read_document
from raven_solvers.solver import PROFILES

ACT3 = "solver: johnny-act3\n"
PARTS = "parts: {flips: {train.augment: false}, jitter: {train.jitter: 0}}\n"
TWO = "arms: {a: {}, b: {train.lr: 0.1}}\n"


def values(ablation, *keys):
    return {
        name: tuple(cell.setup.unsearched()[key] for key in keys)
        for name, cell in ablation.arms.items()
    }


def test_parts_are_left_out_or_added_one_at_a_time(tmp_path):
    left_out, added = (
        written(tmp_path, f"{ACT3}train.jitter: 0.2\n{PARTS}", {"ablate.design": design})
        for design in ("leave-one-out", "add-one")
    )
    assert (left_out.reference, added.reference) == ("all parts", "no parts")
    assert values(left_out, "train.augment", "train.jitter") == {
        "all parts": (True, 0.2),
        "without flips": (False, 0.2),
        "without jitter": (True, 0),
    }
    assert values(added, "train.augment", "train.jitter") == {
        "no parts": (False, 0),
        "with flips": (True, 0),
        "with jitter": (False, 0.2),
    }


def test_factors_are_crossed_and_a_combination_that_repeats_a_run_is_left_out(tmp_path):
    ablation = written(
        tmp_path,
        "factors:\n"
        "  loss: {low: {solver: johnny-act2}, high: {solver: johnny-act3}}\n"
        "  model.temperature: [1e-1, 2]\n",
    )
    assert values(ablation, "model.enumeration_weight", "model.temperature") == {
        "low, τ=1e-1": (0, 0.1),
        "high, τ=1e-1": (0.05, 0.1),
        "high, τ=2": (0.05, 2),
    }
    assert ablation.twins == {"low, τ=2": "low, τ=1e-1"}


def test_a_setting_for_all_arms_skips_solvers_that_lack_it(tmp_path):
    arms = "arms: {a: {solver: johnny-act3}, b: {solver: rs-tran}}"
    ablation = written(tmp_path, arms, {"model.codebook_size": 5})
    assert ablation.arms["a"].setup.fixed["model.codebook_size"] == 5
    with pytest.raises(InputError, match=r"unknown key model\.codebok_size; did you mean"):
        written(tmp_path, arms, {"model.codebok_size": 5})


def test_an_arm_may_train_on_other_problems_but_all_are_scored_on_the_same(tmp_path):
    ablation = written(
        tmp_path,
        ACT3 + "arms: {all: {}, few: {data.max_train: 9, data.style: RAVEN}}\n"
        "datasets: {own: {}, fair: {test: {style: RAVEN-FAIR}}}",
    )
    assert [(each.setup.data.max_train, each.setup.data.style) for each in ablation.cells] == [
        *[(None, "I-RAVEN")] * 2,
        *[(9, "RAVEN")] * 2,
    ]
    assert [each.test.style for each in ablation.cells] == ["I-RAVEN", "RAVEN-FAIR"] * 2
    assert ablation.cells[0].test == ablation.cells[2].test


def test_the_command_gives_datasets_their_folders_and_chooses_among_their_layouts(tmp_path):
    text = (
        f"{ACT3}{TWO}datasets:\n  R: {{style: RAVEN, layouts: all}}\n"
        "  I: {layouts: [Center, L-R]}\n  O: {layouts: O-IG}"
    )
    ablation = written(tmp_path, text, {"data.layouts": "Center,U-D"}, {"R": "~/raven"})
    data = {cell.dataset: cell.setup.data for cell in ablation.cells}
    assert {name: (each.folder, len(each.layouts)) for name, each in data.items()} == {
        "R": ("~/raven", 2),
        "I": (None, 1),
    }
    assert "style" not in data["R"].identity()
    with pytest.raises(InputError, match="say which dataset the folder is, as in --data R=DIR"):
        written(tmp_path, text, {"data.folder": "raven"})


def test_the_command_cannot_undo_what_sets_arms_or_datasets_apart(tmp_path):
    text = ACT3 + TWO + "datasets: {few: {train.wrong_options: 1, count: 50}, all: {count: 50}}"
    with pytest.raises(InputError, match=r"arm b has its own train\.lr"):
        written(tmp_path, text, {"train.lr": 0.5})
    with pytest.raises(InputError, match=r"datasets differ in train\.wrong_options"):
        written(tmp_path, text, {"train.wrong_options": 3})
    assert written(tmp_path, text, {"data.count": 99}).cells[0].setup.data.count == 99


def test_an_arm_that_differs_on_any_dataset_stays(tmp_path):
    text = (
        "datasets: {seven: {}, one: {train.wrong_options: 1}}\n"
        "arms: {own: {}, full: {train.wrong_options: 7}}"
    )
    assert list(written(tmp_path, ACT3 + text).arms) == ["own", "full"]


def test_only_retuned_arms_search_and_never_what_they_fix(tmp_path):
    ablation = written(
        tmp_path,
        ACT3 + "space: {train.lr: {choices: [0.1, 0.2]}, train.jitter: {choices: [0, 0.1]}}\n"
        "arms: {fixed: {}, free: {retune: true}, still: {retune: true, train.jitter: 0}}",
    )
    assert [set(cell.setup.space.parameters) for cell in ablation.cells] == [
        set(),
        {"train.lr", "train.jitter"},
        {"train.lr"},
    ]


def test_its_seeds_lie_beyond_all_that_a_sweep_could_use(tmp_path):
    ablation = written(tmp_path, ACT3 + TWO, {"seed": 7, "confirm.seeds": 1000})
    study = ablation.cells[0].setup
    assert min(ablation.seeds) > study.seed + study.confirm.seeds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arms: [a, b]", "arms must hold keys and values"),
        ("arms: {}", "takes 1 to 256 arms"),
        ("arms: {a: {}, b: {}}", "all arms are the same run"),
        ("arms: {a: {model.widht: 3}}", "arms, a: unknown key model.widht; did you mean"),
        ("arms: {a: {seed: 3}}", "all arms share seed"),
        ("arms: {a: {search.trials: 99}}", "all arms share search.trials"),
        ("arms: {a: {retune: true}}", "has no `space`"),
        (TWO + "space: {train.jitter: {lo: banana}}", "no arm searches the `space`"),
        ("arms: {a: {space: {train.lr: {choices: [1, 2]}}}}", "needs `retune: true`"),
        ("arms: {a: {retune: true, sweep: act3}}", "not both"),
        ('arms: {"a\\ud800": {}}', "write the character itself"),
        (TWO + "datasets: {d: {test: {data.size: 16}}}", "test takes the size"),
        ("arms: {a: {profiles: {gpu: {train.lr: fast}}}}", "profile gpu: train.lr"),
        (TWO + "ablate: {reference: bb}", "no arm is bb; choose from a, b"),
        (TWO + "ablate: {seed: 3}", "did you mean ablate.seeds?"),
        (TWO + "datasets: {d: {stile: RAVEN}}", "did you mean data.style?"),
        (TWO + "datasets: {d: {test: {split: all}}}", "would score the training problems"),
        ("arms: {all parts: {}}\n" + PARTS, "2 arms are named all parts"),
        ("factors: {train.lr: 3}", "takes a list of values"),
        ("factors: {train.lr: [1, 2], b: {x: {train.lr: 3}}}", "disagree on train.lr"),
        (f"factors: {{a.a: {[*range(99)]}, a.b: {[*range(99)]}}}", "9,801 arms"),
        ("arms: {a: {solver: rs-tran, train.wrong_options: 1}}", "needs all options"),
    ],
)
def test_a_slip_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        written(tmp_path, ACT3 + text)


def test_the_manuals_examples_load(tmp_path):
    page = (REPOSITORY / "docs/ablations.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    ablations = [written(tmp_path, each) for each in examples]
    assert [len(each.cells) + len(each.twins) for each in ablations] == [7, 3, 6]


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.slow
def test_every_bundled_ablation_compares_arms_on_the_same_problems(profile):
    files = sorted(REPOSITORY.glob("search_spaces/*.yaml"))
    for file in (each for each in files if is_ablation(read_document(each))):
        ablation = load_study(str(file), profile, {})
        assert len(ablation.arms) > 1
        data = {
            (cell.dataset, each.model_copy(update={"size": 80}))
            for cell in ablation.cells
            for each in (cell.setup.data, cell.test)
        }
        assert len(data) == len(ablation.cells) / len(ablation.arms), file
