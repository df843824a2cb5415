"""Find a study file and read its YAML.

Every scalar stays text until a setting gives it a type. So `1e-3` is a number where one is wanted,
and YAML's own guesses (`010` as octal, `no` as false) never apply.
"""

import os
import re
from importlib import resources
from importlib.resources.abc import Traversable
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from raven_platform.errors import InputError, suggestion

MAX_BYTES = 2**20
MAX_DEPTH = 16
MAX_VALUES = 20_000  # with aliases expanded
DESIGN_KEYS = ("arms", "parts", "factors")

_SUFFIXES = (".yaml", ".yml")


def known_studies() -> dict[str, Traversable]:
    """By name: those in ./search_spaces, then the bundled ones."""
    studies: dict[str, Traversable] = {}
    for folder in (Path("search_spaces"), resources.files("raven_studies")):
        for file in sorted(folder.iterdir() if folder.is_dir() else (), key=lambda each: each.name):
            if file.name.endswith(_SUFFIXES) and not file.name.startswith("."):
                studies.setdefault(Path(file.name).stem, file)
    return studies


def find_study(name: str) -> Traversable:
    path = Path(os.path.expanduser(name))
    if path.is_file():
        return path
    studies = known_studies()
    stem = path.stem if name == path.name and path.suffix in _SUFFIXES else name
    if stem not in studies:
        raise InputError(f"{name} is neither a file nor a known study; {suggestion(stem, studies)}")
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
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "\N{NO-BREAK SPACE}".encode() in content:  # invisible, and common in pasted text
            cause += "; the file has no-break spaces, which YAML does not take as spaces"
        raise InputError(f"{file}, line {line}: not valid YAML: {cause}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{file}: save it as UTF-8 text ({str(error).splitlines()[0]})") from error
    except RecursionError:
        raise InputError(f"{file}: nested more than {MAX_DEPTH} deep") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{file}: expected keys and values, such as `solver: johnny-act3`")
    document: dict[str, Any] = _Reader(str(file)).value(root, depth=0)
    return document


def is_ablation(document: dict[str, Any]) -> bool:
    return any(key in document for key in DESIGN_KEYS)


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file
        self._n_values = count(1)

    def value(self, node: yaml.Node, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(node, f"nested more than {MAX_DEPTH} deep")
        if next(self._n_values) > MAX_VALUES:
            raise self._error(node, f"a study may hold at most {MAX_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if re.search("[\ud800-\udfff]", node.value):
            raise self._error(node, "write the character itself, not the halves of its \\u escape")
        return node.value.strip()

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = self.value(key_node, depth + 1)
            if not isinstance(key, str):
                raise self._error(key_node, "a key must be plain text")
            if key in mapping:
                raise self._error(key_node, f"{key} is given twice; remove one")
            mapping[key] = self.value(value_node, depth + 1)
            if mapping[key] == "":
                raise self._error(key_node, f"{key} is empty; give it a value or remove it")
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._error(node, "<< takes an alias of keys and values")
            mapping = defaults | mapping
        return mapping

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self._file}, line {node.start_mark.line + 1}: {message}")
