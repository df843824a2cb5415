"""Find a study file and read its YAML.

Every scalar stays text until a setting gives it a type. So `1e-3` is a number where one is wanted,
and YAML's own guesses (`010` as octal, `no` as false) never apply.
"""

import os
import re
from contextlib import suppress
from importlib import resources
from importlib.resources.abc import Traversable
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from raven_platform.errors import InputError, shortened, suggestion
from raven_platform.study.commas import Doubtful, is_doubtful, joined_readings

DESIGN_KEYS = ("arms", "parts", "factors")
MAX_BYTES = 2**20
MAX_DEPTH = 16
MAX_VALUES = 20_000

SUFFIXES = (".yaml", ".yml")


def known_studies() -> dict[str, Traversable]:
    """Return the files in ./search_spaces, and then the bundled ones, by name."""
    studies: dict[str, Traversable] = {}
    for folder in (Path("search_spaces"), resources.files("raven_studies")):
        for file in sorted(folder.iterdir() if folder.is_dir() else (), key=lambda each: each.name):
            if file.name.endswith(SUFFIXES) and not file.name.startswith("."):
                studies.setdefault(Path(file.name).stem, file)
    return studies


def find_study(name: str) -> Traversable:
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises on an overlong name
        return path
    studies = known_studies()
    stem = path.stem if name == path.name and path.suffix in SUFFIXES else name
    if stem not in studies:
        mend = suggestion(stem, studies)
        raise InputError(f"{shortened(name, 400)} is neither a file nor a known study; {mend}")
    return studies[stem]


def read_document(file: Traversable) -> dict[str, Any]:
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{file}: a study file may hold at most {MAX_BYTES // 2**20} MiB")
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = shortened(", ".join(filter(None, (error.context, error.problem))), 200)
        if "\N{NO-BREAK SPACE}".encode() in content:  # invisible, and common in pasted text
            cause += "; the file has no-break spaces, which YAML does not take as spaces"
        raise InputError(f"{file}, line {line}: not valid YAML: {cause}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{file}: save it as UTF-8 text ({str(error).splitlines()[0]})") from error
    except RecursionError:
        raise InputError(f"{file}: nested more than {MAX_DEPTH} deep") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{file}: expected keys and values, such as `solver: johnny-act3`")
    check_limits(root, str(file))
    document: dict[str, Any] = _Reader(str(file)).value(root)
    return document


def read_list(text: str, origin: str) -> list[Any] | None:
    """Read `[1, 2]`, `(1, 2)` or `1, 2` as a study file's list, or return None if it is none."""
    text = text.translate(str.maketrans("()", "[]"))
    with suppress(yaml.YAMLError, RecursionError):
        root = yaml.compose(text if text.startswith("[") else f"[{text}]", yaml.BaseLoader)
        if isinstance(root, yaml.SequenceNode):
            check_limits(root, origin)
            values: list[Any] = _Reader(origin).value(root)
            return values
    return None


def is_ablation(document: dict[str, Any]) -> bool:
    return any(key in document for key in DESIGN_KEYS)


def _share_bare_comma(left: yaml.Node, right: yaml.Node) -> bool:
    """Say whether a comma without any space is all that lies between two unquoted values."""
    are_plain = all(isinstance(each, yaml.ScalarNode) and not each.style for each in (left, right))
    return are_plain and right.start_mark.index == left.end_mark.index + 1


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file

    def value(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return self._sequence(node)
        if re.search("[\ud800-\udfff]", node.value):
            raise self._error(node, "write the character itself, not the halves of its \\u escape")
        return node.value.strip()

    def _sequence(self, node: yaml.SequenceNode) -> list[Any]:
        values = [self.value(item) for item in node.value]
        if values and all(isinstance(each, str) for each in values):
            runs = [[values[0]]]
            for (left, right), value in zip(pairwise(node.value), values[1:], strict=True):
                if not _share_bare_comma(left, right):
                    runs.append([])
                runs[-1].append(value)
            texts = [",".join(run) for run in runs]
            if len(runs) < len(values) and is_doubtful(texts):
                values[0] = first = Doubtful(values[0])
                first.line, first.runs = node.start_mark.line + 1, texts
        return values

    def _check_commas(self, node: yaml.MappingNode) -> None:
        """Refuse `lr: 0,5` in braces, which YAML reads as `lr: 0` and a key 5 without a value."""
        for (_, left), (right, value) in pairwise(node.value):
            if _share_bare_comma(left, right) and value.value == "":
                written = f"{left.value},{right.value}"
                if readings := joined_readings([written]):
                    numbers = " or ".join(shortened(each[0]) for each in readings)
                    raise self._error(
                        left,
                        f"{shortened(written)} is ambiguous: it may be the number {numbers}, or "
                        f"{shortened(left.value)} and then a key {shortened(right.value)}; "
                        "write numbers without commas",
                    )

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        self._check_commas(node)
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = self.value(key_node)
            if not isinstance(key, str):
                raise self._error(key_node, "a key must be plain text")
            if key in mapping:
                raise self._error(key_node, f"{shortened(key)} is given twice; remove one")
            mapping[key] = self.value(value_node)
            if mapping[key] == "":
                raise self._error(
                    key_node, f"{shortened(key)} is empty; give it a value or remove it"
                )
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._error(node, "<< takes an alias of keys and values")
            mapping = defaults | mapping
        return mapping

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self._file}, line {node.start_mark.line + 1}: {message}")


def check_limits(root: yaml.Node, file: str) -> None:
    """Refuse a file that is too deep or too large. An alias counts in full wherever it stands."""
    n_values = n_characters = 0

    def visit(node: yaml.Node, depth: int) -> None:
        nonlocal n_values, n_characters
        n_values += 1
        n_characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        where = f"{file}, line {node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: nested more than {MAX_DEPTH} deep")
        if n_values > MAX_VALUES:
            raise InputError(f"{where}: the file may hold at most {MAX_VALUES:,} values")
        if n_characters > MAX_BYTES:
            raise InputError(
                f"{where}: the file may hold at most {MAX_BYTES // 2**20} MiB, "
                "and its aliases expand to more"
            )
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                visit(item, depth + 1)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                visit(key, depth + 1)
                visit(value, depth + 1)

    visit(root, depth=0)
