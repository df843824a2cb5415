from dataclasses import replace

import pytest

from ablations import written
from common import ACT3, REPOSITORY, load_setup
from raven_platform.errors import InputError
from raven_platform.study.overrides import assignment_layer
from raven_platform.study.yaml_reader import known_studies
from raven_solvers.solver import PROFILES

HEAD = "solver: johnny-act3\n"
CLEAN = (
    HEAD
    + "train:\n  lr: 0.001\n  steps: 1000\n  augment: false\n"
    + "space:\n  model.temperature: {low: 0.01, high: 1, log: true}\n"
)


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments, profile="laptop"):
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_setup(str(path), profile, assignment_layer(assignments))

    return load


@pytest.mark.parametrize("profile", PROFILES)
def test_act3_searches_what_it_promises_in_every_profile(profile):
    parameters = load_setup(ACT3, profile, {}).space.parameters
    assert set(parameters) == {
        "model.codebook_size",
        "model.temperature",
        "model.codebook_weight",
        "train.lr",
    }
    assert parameters["model.temperature"].low == 0.01


def test_the_laptop_profile_is_small_but_a_real_study():
    study = load_setup(ACT3, "laptop", {})
    assert max(study.space.parameters["model.codebook_size"].choices) <= 64
    assert study.search.trials >= 8
    assert study.confirm.seeds >= 3


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("0.001", "1e-3").replace("1000", "1e3").replace("0.01", "1E-2"),
        CLEAN.replace("0.001", '"0.001"').replace("1000", "1_000").replace("false", "No"),
        CLEAN.replace("1000", "01000"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n# é\n" + CLEAN.replace("train:\n", "").replace("\n  ", "\ntrain.", 3),
        CLEAN.replace("model.temperature:", "model:\n    temperature:"),
        CLEAN.replace("  lr: 0.001", "  <<: &base {lr: 0.001, steps: 5}"),
    ],
)
def test_files_as_people_type_and_save_them_mean_the_same(load, text):
    assert load(text) == load(CLEAN)
    assert load(text).settings({})[1].lr == 0.001


def space(line):
    return f"{HEAD}space:\n  {line}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected keys and values"),
        ("seed: 1", "name a solver"),
        ("solver: jonny-act3", "unknown solver jonny-act3; did you mean johnny-act3"),
        (HEAD + "train: {step: 5}", "unknown key train.step; did you mean train.steps"),
        (HEAD + "lr: 0.1", "did you mean train.lr"),
        (HEAD + "profile: {}", "did you mean profiles"),
        (HEAD + "profiles: {labtop: {}}", "did you mean laptop"),
        (HEAD + "profiles: {gpu: {train: {rl: 1}}}", "profile gpu: unknown key train.rl"),
        (HEAD + "train: {steps: 2.5}", "train.steps: must be a valid integer"),
        (HEAD + "train: {lr: true}", "train.lr: must be a valid number"),
        (HEAD + "train: {lr: nan}", "finite"),
        (HEAD + "train: {lr: -1}", "greater than 0, got '-1'"),
        (HEAD + "train: {lr: {low: 1, high: 2}}", "move it under `space`"),
        (HEAD + "train:\n  lr:\n", "line 3: lr is empty"),
        (HEAD + "seed: 1\nseed: 2", "line 3: seed is given twice"),
        (HEAD + "train: {lr: 1}\ntrain.lr: 2", "train.lr is given twice"),
        (HEAD + "train:\n\tlr: 1", "line 3: not valid YAML"),
        (HEAD + "seed:\xa01\nsearch: {}", "no-break spaces"),
        (HEAD + "data: {layouts: [middle]}", "unknown layout 'middle'"),
        (HEAD + "model: {heads: 3}", "heads must divide width"),
        (HEAD + "model: {patch: 7}", "model.patch must divide data.size"),
        (HEAD + "model: {codebook_size: 0}", "sub-enumeration needs a codebook_size"),
        (HEAD.encode() + b"# \xe9\n", "save it as UTF-8"),
        (HEAD + "x: " + "[" * 5000, "nested more than 16 deep"),
        (HEAD + "x: &a [*a]", "nested more than 16 deep"),
        (
            HEAD
            + "a0: &a0 [1]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "at most 20,000 values",
        ),
        (HEAD + "#" * 2**20, "at most 1 MiB"),
        (space("train.lr: {low: 0.1, high: 0.1}"), "the range is empty"),
        (space("train.lr: {choices: []}"), "nothing to search"),
        (space("train.lr: {low: 0.1}"), "got low"),
        (space("train.lr: {low: 0.1, hihg: 1}"), "did you mean high"),
        (space("train.lr: 0.1"), "write {choices"),
        (space("train.warmup: {low: 0, high: 0.5, log: true}"), "must start above 0"),
        (space("train.decay: {low: a, high: b}"), "takes `choices`"),
        (space("model.temprature: {choices: [1]}"), "did you mean model.temperature"),
        (space("data.count: {choices: [32]}"), "only model"),
        (space("model.heads: {choices: [1, 3]}"), r"heads must divide width.*\(at model.heads=3\)"),
        (space("train.lr: {choices: [1]}") + "train: {lr: 1}", "both fixed and searched"),
        (space("train.lr: {choices: [1], when: {train.lr: 1}}"), "in a circle"),
        (
            space("model.codebook_weight: {low: 0, high: 1}")
            + "model: {codebook_update: moving_average}",
            "codebook_weight is searched, but has no effect when model.codebook_update is moving",
        ),
        (
            space("model.temperature: {low: 1, high: 2}").replace("act3", "act2"),
            "temperature is searched, but has no effect",
        ),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_bad_studies_are_refused_with_the_file_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(text)
    assert "study.yaml" in str(caught.value)


@pytest.mark.parametrize(
    ("key", "typed", "readings"),
    [
        ("train.warmup", "[0,1, 0,5]", "[0.1, 0.5] or [0, 1, 0, 5]"),
        ("train.weight_decay", "[0,1, 0,5]", "[0.1, 0.5] or [0, 1, 0, 5]"),
        ("train.weight_decay", "[0,1,0,5]", "[0.1, 0.5] or [0, 1, 0, 5]"),
        ("train.weight_decay", "[0, 0,5]", "[0, 0.5] or [0, 0, 5]"),
        ("train.weight_decay", "[0.1, 1,5]", "[0.1, 1.5] or [0.1, 1, 5]"),
        ("train.weight_decay", "[0,001]", "[0.001] or [0, 001]"),
        ("train.weight_decay", "[1,5,\n    2,25]", "[1.5, 2.25] or [1, 5, 2, 25]"),
        ("train.lr", "[2,5e-4]", "[2.5e-4] or [2, 5e-4]"),
        ("model.reseed_after", "[10,500, 20,500]", "[10500, 20500] or [10, 500, 20, 500]"),
    ],
)
def test_a_list_with_commas_in_its_numbers_is_ambiguous(load, tmp_path, key, typed, readings):
    with pytest.raises(InputError) as searched:
        load(space(f"{key}: {{choices: {typed}}}"))
    with pytest.raises(InputError) as factor:
        written(tmp_path, f"{HEAD}factors:\n  {key}: {typed}")
    for caught in (searched, factor):
        assert f"on line 3 is ambiguous: it may mean {readings};" in str(caught.value)


@pytest.mark.parametrize(
    ("key", "typed", "choices"),
    [
        ("train.weight_decay", "[0,1]", (0, 1)),
        ("train.weight_decay", "[1,2,4]", (1, 2, 4)),
        ("train.weight_decay", "[0, 1, 5]", (0, 1, 5)),
        ("train.weight_decay", "[0.1,0.5]", (0.1, 0.5)),
        ("train.weight_decay", "[0,0.5, 1]", (0, 0.5, 1)),
        ("train.weight_decay", "[0,1e-3]", (0, 0.001)),
        ("train.lr", "[1,1e-1,1e-2]", (1, 0.1, 0.01)),
        ("train.batch_size", "[16,32, 64]", (16, 32, 64)),  # 16.32 is no batch size
        ("train.steps", "[100,200,400]", (100, 200, 400)),
    ],
)
def test_a_list_with_one_sensible_reading_needs_no_spaces(load, key, typed, choices):
    assert load(space(f"{key}: {{choices: {typed}}}")).space.parameters[key].choices == choices


@pytest.mark.parametrize(
    ("text", "assignments", "readings"),
    [
        (HEAD, ["train.lr=0,5"], "0.5, or the separate values 0 and 5"),
        (HEAD, ["train.steps=2,500"], "2500, or the separate values 2 and 500"),
        (HEAD, ["train.steps=10.000"], "10 or 10000"),
        (HEAD + "train.lr: 0,5", [], "0.5, or the separate values 0 and 5"),
        (HEAD + "train: {lr: 0,5}", [], "0.5, or 0 and then a key 5"),
        (space("train.lr: {low: 0,1, high: 1}"), [], "0.1, or 0 and then a key 1"),
        (space("train.lr:\n    choices:\n      - 0,5"), [], "0.5, or the separate values"),
    ],
)
def test_a_number_with_a_separator_is_ambiguous(load, text, assignments, readings):
    with pytest.raises(InputError, match=f"is ambiguous: it may .* {readings}"):
        load(text, *assignments)


LONG = "x y " * 25_000 + "z"


def test_aliases_count_towards_the_size_of_a_study(load):
    with pytest.raises(InputError, match="at most 1 MiB, and its aliases expand") as caught:
        load(f"{HEAD}description: &long {LONG}\nseed: [{'*long, ' * 2000}]")
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    ("text", "assignments", "most"),
    [
        (HEAD + "seed: LONG", [], 400),
        (HEAD + f"seed: [{'1, ' * 5000}]", [], 400),
        (HEAD + f"seed: {'1.' * 5000}e4", [], 1000),
        (HEAD + "train: LONG", [], 400),
        (HEAD + "? LONG\n: 1", [], 2000),
        (HEAD + "? LONG\n: 1\n? LONG\n: 1", [], 400),
        (HEAD + f"seed: *{'x' * 5000}", [], 500),
        (HEAD + "profiles:\n  ? LONG\n  : {}", [], 400),
        (HEAD + "data.layouts: LONG", [], 1000),
        (space("train.lr: LONG"), [], 400),
        (space("train.lr: {low: 1, high: 2, log: LONG}"), [], 400),
        (space("train.lr: {choices: [1], when: LONG}"), [], 400),
        (space(f"train.lr: {{choices: [{'0,5, ' * 2000}]}}"), [], 600),
        ("solver: LONG", [], 4000),
        (HEAD, [LONG], 400),
        (HEAD, [f"seed={LONG}"], 400),
        (HEAD, [f"{LONG}=1"], 2000),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_message_shortens_what_it_quotes(load, text, assignments, most):
    with pytest.raises(InputError, match=r"\.\.\.") as caught:
        load(text.replace("LONG", LONG), *assignments)
    assert len(str(caught.value)) <= most


CONDITIONAL = (
    HEAD
    + """
space:
  model.codebook_weight: {low: 0.1, high: 1, when: {model.codebook_update: gradient}}
  model.codebook_update: {choices: [gradient, moving_average]}
"""
)


def test_a_conditional_parameter_applies_only_under_its_condition(load):
    corners = {tuple(corner.values()) for corner in load(CONDITIONAL).space.corners()}
    assert corners == {("gradient", 0.1), ("gradient", 1), ("moving_average",)}
    assert not load(CONDITIONAL, "model.codebook_update=moving_average").space.parameters
    fixed = load(CONDITIONAL, "model.codebook_update=gradient").space
    assert list(fixed.corners()) == [{"model.codebook_weight": 0.1}, {"model.codebook_weight": 1}]


def test_options_beat_the_profile_which_beats_the_file_which_beats_the_preset(load):
    text = CLEAN + "profiles: {gpu: {train: {steps: 7, lr: 0.5}}}"
    study = load(text, "train.lr=0.25", "model.temperature=2", profile="gpu")
    model, train = study.settings({})
    assert (train.lr, train.steps, train.augment, model.columns) == (0.25, 7, False, False)
    assert (model.temperature, dict(study.space.parameters)) == (2, {})


def test_the_id_ignores_budgets_and_ranges_and_nothing_else(load, dataset):
    same = [
        load(CLEAN, "search.trials=99", "confirm.seeds=9"),
        load(CLEAN.replace("high: 1", "high: 9")),
    ]
    assert {study.identify(dataset) for study in same} == {load(CLEAN).identify(dataset)}
    studies = [
        load(CLEAN),
        load(CLEAN, "train.steps=9"),
        load(CLEAN, "seed=1"),
        load(CLEAN, profile="gpu"),
        replace(load(CLEAN), name="other"),
    ]
    ids = {study.identify(dataset) for study in studies}
    assert len(ids | {load(CLEAN).identify(replace(dataset, name="other@1"))}) == 6


def test_a_name_is_looked_up_nearby_and_then_among_the_bundled_studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert set(known_studies()) == {path.stem for path in REPOSITORY.glob("search_spaces/*.yaml")}
    assert load_setup("act3", "laptop", {}).solver.name == "johnny-act3"
    (tmp_path / "search_spaces").mkdir()
    (tmp_path / "search_spaces/act3.yml").write_text("solver: johnny-act1")
    assert load_setup("act3", "laptop", {}).solver.name == "johnny-act1"
    with pytest.raises(InputError, match="did you mean act3"):
        load_setup("atc3", "laptop", {})
