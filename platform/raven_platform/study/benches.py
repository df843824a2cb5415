"""The datasets of an ablation. In the code each is a bench: what to train on, and what to score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from raven_platform.errors import InputError, suggestion
from raven_platform.study.layers import Entry, Layer, mapping_of
from raven_platform.study.load import data_options

MAX_DATASETS = 64
_GENERATED_ONLY = ("data.style", "data.generalization")


@dataclass(frozen=True)
class Bench:
    train: Layer
    test: Layer  # what differs from `train`
    is_scored_whole: bool
    training: Layer  # train.* settings for this dataset alone


def read_benches(
    document: dict[str, Any], file: str, options: Layer, folders: Mapping[str, str]
) -> dict[str, Bench]:
    """By name. A study that names none has one, whose name is empty."""
    declared = mapping_of(document.get("datasets", {}), "datasets", file) or {"": {}}
    if len(declared) > MAX_DATASETS:
        raise InputError(f"{file}: at most {MAX_DATASETS} datasets, got {len(declared)}")
    benches = {
        name: _bench(mapping_of(values, name, file), f"{file}, datasets, {name}")
        for name, values in declared.items()
    }
    for name, folder in folders.items():
        if name not in benches or not name:
            mend = suggestion(name, benches) if "" not in benches else "write --data DIR"
            raise InputError(f"--data {name}={folder}: the study has no dataset {name}; {mend}")
        train = overlaid(benches[name].train, {"data.folder": Entry(folder, "--data")})
        benches[name] = replace(benches[name], train=train)
    styled = [name for name, each in benches.items() if "data.style" in each.train]
    if styled and "data.folder" in options:
        raise InputError(f"say which dataset the folder is, as in --data {styled[0]}=DIR")
    _check_still_distinct(benches, options)
    chosen = {name: _narrowed(bench, options) for name, bench in benches.items()}
    if not any(chosen.values()):
        raise InputError(f"{file}: none of its datasets has the layouts asked for")
    return {name: bench for name, bench in chosen.items() if bench}


def _check_still_distinct(benches: dict[str, Bench], options: Layer) -> None:
    stated = [each.train | each.training for each in benches.values()]
    for key in sorted(options.keys() - {"data.folder", "data.layouts"}):
        if len({str(layer[key].value) if key in layer else None for layer in stated}) > 1:
            raise InputError(
                f"{options[key].origin}: the datasets differ in {key}, and would no longer be "
                "what their names say; change it in a copy of the file"
            )


def overlaid(below: Layer, above: Layer) -> Layer:
    """A folder takes the place of generated problems, and the other way round."""
    dropped: tuple[str, ...] = ()
    if "data.folder" in above:
        dropped = _GENERATED_ONLY
    elif any(key in above for key in _GENERATED_ONLY):
        dropped = ("data.folder",)
    return {key: entry for key, entry in below.items() if key not in dropped} | above


def _bench(values: dict[str, Any], origin: str) -> Bench:
    training = {
        key: Entry(each, origin) for key, each in values.items() if key.startswith("train.")
    }
    train = {key: each for key, each in values.items() if key not in training}
    test = dict(mapping_of(train.pop("test", {}), "test", origin))
    split = test.pop("split", "test")
    if split not in ("test", "all"):
        raise InputError(f"{origin}: the split to score is test or all, got {split!r}")
    if split == "all" and not test:
        raise InputError(f"{origin}: `split: all` would score the training problems; name others")
    if shared := sorted({key.removeprefix("data.") for key in test} & {"layouts", "size"}):
        raise InputError(f"{origin}: test takes the {shared[0]} of the training data; remove it")
    train_layer, test_layer = (
        {f"data.{key.removeprefix('data.')}": Entry(value, origin) for key, value in part.items()}
        for part in (train, test)
    )
    data_options(train_layer | test_layer)
    return Bench(train_layer, test_layer, split == "all", training)


def _narrowed(bench: Bench, options: Layer) -> Bench | None:
    """`--layout` chooses among the layouts that a dataset names."""
    asked = {key: entry for key, entry in options.items() if key.startswith("data.")}
    if "data.layouts" in asked and "data.layouts" in bench.train:
        own, wanted = (data_options(layer)["layouts"] for layer in (bench.train, asked))
        if not (layouts := [name for name in own if name in wanted]):
            return None
        asked["data.layouts"] = replace(asked["data.layouts"], value=layouts)
    return replace(bench, train=bench.train | asked)
