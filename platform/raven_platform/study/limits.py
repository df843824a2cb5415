"""Bound what a YAML file may hold once its aliases are expanded."""

import yaml

from raven_platform.errors import InputError

MAX_BYTES = 2**20
MAX_DEPTH = 16
MAX_VALUES = 20_000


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
