"""Read the `datasets` of an ablation, each of which says what to train on and what to score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from raven_platform.errors import InputError, suggestion
from raven_platform.study.overrides import Entry, Layer, mapping_of
from raven_platform.study.resolve import data_options

MAX_DATASETS = 64
_GENERATED_ONLY = ("data.style", "data.generalization", "data.distraction")


@dataclass(frozen=True)
class DatasetLayers:
    """Holds the entries that one of the datasets states."""

    train: Layer
    test: Layer  # what differs from `train`
    is_scored_whole: bool
    training: Layer  # train.* settings for this dataset alone


def read_datasets(
    document: dict[str, Any], file: str, options: Layer, folders: Mapping[str, str]
) -> dict[str, DatasetLayers]:
    """Return the datasets by name. A study that names none has one, whose name is empty."""
    declared = mapping_of(document.get("datasets", {}), "datasets", file) or {"": {}}
    if len(declared) > MAX_DATASETS:
        raise InputError(f"{file}: at most {MAX_DATASETS} datasets, got {len(declared)}")
    datasets = {
        name: _layers_of(mapping_of(values, name, file), f"{file}, datasets, {name}")
        for name, values in declared.items()
    }
    for name, folder in folders.items():
        if name not in datasets or not name:
            mend = suggestion(name, datasets) if "" not in datasets else "write --data DIR"
            raise InputError(f"--data {name}={folder}: the study has no dataset {name}; {mend}")
        train = overlaid(datasets[name].train, {"data.folder": Entry(folder, "--data")})
        datasets[name] = replace(datasets[name], train=train)
    styled = [name for name, each in datasets.items() if "data.style" in each.train]
    if styled and "data.folder" in options:
        raise InputError(f"say which dataset the folder is, as in --data {styled[0]}=DIR")
    _check_still_distinct(datasets, options)
    chosen = {name: _narrowed(dataset, options) for name, dataset in datasets.items()}
    if not any(chosen.values()):
        raise InputError(f"{file}: none of its datasets has the layouts asked for")
    return {name: dataset for name, dataset in chosen.items() if dataset}


def _check_still_distinct(datasets: dict[str, DatasetLayers], options: Layer) -> None:
    stated = [each.train | each.training for each in datasets.values()]
    for key in sorted(options.keys() - {"data.folder", "data.layouts"}):
        if len({str(layer[key].value) if key in layer else None for layer in stated}) > 1:
            raise InputError(
                f"{options[key].origin}: the datasets differ in {key}, and would no longer be "
                "what their names say; change it in a copy of the file"
            )


def overlaid(below: Layer, above: Layer) -> Layer:
    """Merge data entries. A folder replaces generated problems, and the other way round."""
    dropped: tuple[str, ...] = ()
    if "data.folder" in above:
        dropped = _GENERATED_ONLY
    elif any(key in above for key in _GENERATED_ONLY):
        dropped = ("data.folder",)
    return {key: entry for key, entry in below.items() if key not in dropped} | above


def _layers_of(values: dict[str, Any], origin: str) -> DatasetLayers:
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
    return DatasetLayers(train_layer, test_layer, split == "all", training)


def _narrowed(dataset: DatasetLayers, options: Layer) -> DatasetLayers | None:
    """Apply the options to a dataset. Return None if `--layout` leaves it none of its layouts."""
    asked = {key: entry for key, entry in options.items() if key.startswith("data.")}
    if "data.layouts" in asked and "data.layouts" in dataset.train:
        own, wanted = (data_options(layer)["layouts"] for layer in (dataset.train, asked))
        if not (layouts := [name for name in own if name in wanted]):
            return None
        asked["data.layouts"] = replace(asked["data.layouts"], value=layouts)
    return replace(dataset, train=dataset.train | asked)
