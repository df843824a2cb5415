"""Read a study's `report` section, and check it against the names that the study declares."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from raven_data.families.layouts import LAYOUTS
from raven_platform.errors import InputError, quoted, shortened, suggestion
from raven_platform.study.arms import read_arms
from raven_platform.study.overrides import Layer, file_layers, mapping_of
from raven_platform.study.yaml_reader import DESIGN_KEYS, is_ablation
from raven_reports.report.captions import MOST_DECIMALS, SETTINGS, display_name, levels_of
from raven_reports.store.presentation import Presentation, QuotedRow
from raven_solvers.solver import PROFILES

MAX_TEXT, MAX_QUOTED = 2000, 200  # characters of a name or a caption; quoted rows

_NUMBER = r"[0-9]{1,3}(?:\.[0-9]{1,6})?"
_ACCURACY = re.compile(rf"({_NUMBER})\s*%?(?:\s*(?:±|\+/?-)\s*({_NUMBER})\s*%?)?")


def _is_report(key: str) -> bool:
    return key.partition(".")[0] == "report"


def without_report(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if not _is_report(key)}


def read_report(document: dict[str, Any], file: str, arms: Iterable[str] = ()) -> Presentation:
    """Return a study's `report` section. `arms` are known beside those that the document gives."""
    values = dict(mapping_of(document.get("report", {}), "report", file))
    for key in (key for key in document if _is_report(key) and key != "report"):
        if (name := key.removeprefix("report.")) in values:
            raise InputError(f"{file}: {shortened(key)} is given twice; remove one")
        values[name] = document[key]
    if not values:
        return Presentation()
    origin = f"{file}, report"
    _check_known(values, [each.name for each in fields(Presentation)], "key", origin)
    own_arms, datasets, others = _declared(without_report(document), file)
    arms = list(dict.fromkeys([*own_arms, *arms]))
    columns = mapping_of(values.get("columns", {}), "columns", origin)
    report = Presentation(
        names={_bare(key): x for key, x in _texts(values, "names", origin).items()},
        order=_list(values.get("order", []), "order", origin),
        decimals=_decimals(values.get("decimals"), origin),
        captions=_texts(values, "captions", origin),
        columns={key: _list(x, f"columns.{key}", origin) for key, x in columns.items()},
        headings=_texts(values, "headings", origin),
        quoted=_quoted_rows(values.get("quoted", []), datasets, f"{origin}, quoted"),
        form_datasets=_list(values.get("form_datasets", []), "form_datasets", origin),
    )
    levels = [level for arm in arms for level in levels_of(arm)]
    _check_known(report.names, [*arms, *levels, *datasets, *others], "name", f"{origin}, names")
    _check_known(report.order, [*arms, *datasets], "arm or dataset", f"{origin}, order")
    _check_known(report.form_datasets, datasets, "dataset", f"{origin}, form_datasets")
    for kind, names in (("arms", arms), ("datasets", datasets)):
        for name, count in Counter(display_name(report, each) for each in names).items():
            if count > 1:
                raise InputError(f"{origin}: {count} {kind} would be shown as {shortened(name)}")
    return report


def _declared(document: dict[str, Any], file: str) -> tuple[list[str], list[str], list[str]]:
    """Return the study's arms, its datasets, and the solvers and settings that it mentions."""
    plain = {key: x for key, x in document.items() if key not in (*DESIGN_KEYS, "datasets")}
    base, profiles = file_layers(plain, file)
    layers: list[Layer] = [base, *profiles.values()]
    arms: list[str] = []
    for profile in PROFILES if is_ablation(document) else ():
        design = (base | profiles[profile]).get("ablate.design")
        found = read_arms(document, file, profile, design.value if design else "leave-one-out")
        arms += found
        layers += found.values()
    solvers = [_bare(str(layer["solver"].value)) for layer in layers if "solver" in layer]
    settings = [key for layer in layers for key in layer if key.startswith(SETTINGS)]
    datasets = mapping_of(document.get("datasets", {}), "datasets", file)
    return arms, list(datasets), [*solvers, *settings]


def _bare(name: str) -> str:
    """A plug-in is stored under its file's name, wherever the file lies."""
    return PurePath(name).name if name.endswith(".py") else name


def _check_known(names: Iterable[str], known: Collection[str], noun: str, origin: str) -> None:
    for name in names:
        if name not in known:
            mend = suggestion(name, dict.fromkeys(known)) if known else "the study names none"
            raise InputError(f"{origin}: unknown {noun} {shortened(name)}; {mend}")


def _text(value: Any, key: str, origin: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{origin}: {shortened(key)} must be text, got {quoted(value)}; quote it")
    if len(value) > MAX_TEXT:
        raise InputError(f"{origin}: {shortened(key)} may have at most {MAX_TEXT:,} characters")
    return " ".join(value.split())


def _texts(values: dict[str, Any], key: str, origin: str) -> dict[str, str]:
    found = mapping_of(values.get(key, {}), key, origin)
    return {name: _text(each, f"{key}.{name}", origin) for name, each in found.items()}


def _list(value: Any, key: str, origin: str) -> tuple[str, ...]:
    return tuple(_text(x, key, origin) for x in (value if isinstance(value, list) else [value]))


def _decimals(value: Any, origin: str) -> int | None:
    if value is not None and value not in map(str, range(MOST_DECIMALS + 1)):
        raise InputError(f"{origin}: decimals must be 0 to {MOST_DECIMALS}, got {quoted(value)}")
    return None if value is None else int(value)


def _quoted_rows(value: Any, datasets: list[str], origin: str) -> tuple[QuotedRow, ...]:
    listed = value if isinstance(value, list) else [value]
    if len(listed) > MAX_QUOTED:
        raise InputError(f"{origin}: at most {MAX_QUOTED} rows, got {len(listed):,}")
    rows = tuple(_quoted_row(mapping_of(x, "a row", origin), datasets, origin) for x in listed)
    for (name, _), count in Counter((row.name, row.dataset) for row in rows).items():
        if count > 1:
            raise InputError(f"{origin}: {shortened(name)} is quoted twice for one dataset")
    return rows


def _quoted_row(values: dict[str, Any], datasets: list[str], origin: str) -> QuotedRow:
    _check_known(values, [each.name for each in fields(QuotedRow)], "key", origin)
    texts = {key: _text(x, key, origin) for key, x in values.items() if key != "layouts"}
    origin += f", {shortened(texts['name'])}" if "name" in texts else ""
    for key in ("name", "source", *(["dataset"] if len(datasets) > 1 else [])):
        if key not in texts:
            raise InputError(f"{origin}: a quoted row needs its {key}")
    if "dataset" in texts:
        _check_known([texts["dataset"]], datasets, "dataset", origin)
    if not re.fullmatch(r"[A-Za-z0-9_:./+-]*", texts.get("cite", "")):
        raise InputError(f"{origin}: cite takes one BibTeX key, got {quoted(texts['cite'])}")
    layouts = dict(_by_heading(_texts(values, "layouts", origin), origin))
    if not (layouts or "accuracy" in texts):
        raise InputError(
            f"{origin}: a quoted row needs an accuracy, or one for each of its layouts"
        )
    return QuotedRow(
        name=texts["name"],
        source=texts["source"],
        cite=texts.get("cite", ""),
        dataset=texts["dataset"] if len(datasets) > 1 else "",
        accuracy=_accuracy(texts["accuracy"], origin) if "accuracy" in texts else "",
        layouts=layouts,
    )


def _by_heading(layouts: dict[str, str], origin: str) -> Iterator[tuple[str, str]]:
    headings = {x: layout.column for name, layout in LAYOUTS.items() for x in (layout.column, name)}
    _check_known(layouts, headings, "layout", origin)
    return ((headings[name], _accuracy(text, origin)) for name, text in layouts.items())


def _accuracy(text: str, origin: str) -> str:
    """Keep the digits as they are printed. At 1 or below, a fraction was surely meant."""
    match = _ACCURACY.fullmatch(text)
    if not (match and 1 < float(match[1]) <= 100):
        raise InputError(
            f"{origin}: give accuracy in percent, such as 95.0 or 95.0 ± 0.3, got {quoted(text)}"
        )
    return " ± ".join(filter(None, match.groups()))
