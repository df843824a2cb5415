"""What the profiles choose, and how studies begun under the released presets go on."""

import re

import pytest

from common import ACT3, REPOSITORY, forget_plugins, load_setup
from raven_data.cache.dataset import Dataset
from raven_platform.study.load import load_study, single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.registry import SOLVERS

PLUGIN = str(REPOSITORY / "tests/fixtures/format-1/small.py")
DATA = Dataset("any@0", 24, ())
# By profile, as 0.1.0 computes them on DATA: the id of `act3`, and of a run of the plug-in.
RELEASED = {
    "laptop": ("261ac6df94356ad2", "7fc9eb7997d14514"),
    "gpu": ("849a21db422f3970", "7b697bafdb4a2301"),
}


@pytest.fixture(autouse=True)
def fresh_plugins():
    forget_plugins()


@pytest.mark.parametrize("profile", RELEASED)
def test_the_changelogs_settings_give_a_released_study_its_id(profile):
    changelog = (REPOSITORY / "CHANGELOG.md").read_text(encoding="utf-8")
    flags = re.search(rf"# {profile}\n(.*?)\n *(\n|```)", changelog, re.DOTALL)[1]
    study = load_setup(ACT3, profile, assignment_layer(re.findall(r"--set (\S+)", flags)))
    assert (study.identify(DATA), study.data.count) == (RELEASED[profile][0], 10_000)


@pytest.mark.parametrize("profile", RELEASED)
def test_a_plugin_keeps_its_released_defaults(profile):
    study = single_run_setup(PLUGIN, profile, {})
    assert (study.spec({}, DATA, 0).run_id, study.data.count) == (RELEASED[profile][1], 10_000)


@pytest.mark.parametrize(
    ("profile", "rival", "count"),
    [("gpu", "alans", 200_000), ("gpu", PLUGIN, 10_000), ("long", PLUGIN, 100_000)],
)
def test_all_arms_share_the_profiles_problems(profile, rival, count, tmp_path):
    file = tmp_path / "pair.yaml"
    file.write_text(f"arms: {{ours: {{solver: johnny-act1}}, rival: {{solver: {rival}}}}}")
    cells = load_study(str(file), profile, {}).cells
    assert {each.count for cell in cells for each in (cell.setup.data, cell.test)} == {count}


@pytest.mark.parametrize("solver", SOLVERS)
def test_only_gpu_compiles_or_lowers_the_precision(solver):
    for profile in ("laptop", "long", "gpu", "paper"):
        model, train = single_run_setup(solver, profile, {}).settings({})
        assert train.compile == (profile == "gpu" and model.compiles)
        assert (train.precision != "fp32") == (profile == "gpu")


@pytest.mark.parametrize("solver", ["johnny-act4", "johnny-act4-straw", "johnny-aggexc"])
def test_the_mixers_act_in_long(solver):
    assert single_run_setup(solver, "long", {}).settings({})[0].mixer_of("encoder") != "attention"
