"""Read one module's file, to digest what it computes and list the modules that it imports."""

import ast
import hashlib
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

_DYNAMIC_IMPORTS = {"import_module", "__import__", "resolve_name", "iter_modules", "walk_packages"}


class Syntax(NamedTuple):
    """Holds a digest of a module's code, and what the module imports."""

    digest: str
    imports: tuple[str, ...] = ()  # dotted names, some of which may be attributes of a module
    imports_dynamically: bool = False


def syntax_of_file(path: Path, package: str) -> Syntax:
    """Read the file as it is now. `package` is what its relative imports start from."""
    stat = path.stat()
    return _read(path, package, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@cache
def _read(path: Path, package: str, stamp: object) -> Syntax:
    return syntax_of_content(path.read_bytes(), package)


def syntax_of_content(content: bytes, package: str) -> Syntax:
    """Return the syntax of a file's content, or only a hash if it cannot be parsed."""
    with suppress(SyntaxError, ValueError):
        return syntax_of(content, package)
    return Syntax(hashlib.sha256(content).hexdigest()[:16])  # compiled, or not valid Python


def syntax_of(source: str | bytes, package: str = "") -> Syntax:
    """Parse and digest source code, ignoring comments, docstrings, layout and Python's version."""
    digest, imports, names = hashlib.sha256(), [], set()
    tree = ast.parse(source)
    for node in ast.walk(tree):
        _prune(node)
    for node in ast.walk(tree):
        digest.update(_described(node).encode())
        match node:
            case ast.Import():
                imports += [alias.name for alias in node.names]
            case ast.ImportFrom():
                with suppress(ImportError):  # a relative import that leaves its package
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    imports += [f"{base}.{alias.name}" for alias in node.names]
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                names.add(name)
    return Syntax(digest.hexdigest()[:16], tuple(imports), bool(names & _DYNAMIC_IMPORTS))


def _prune(node: ast.AST) -> None:
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty strings in some f-strings
        node.values = [each for each in node.values if getattr(each, "value", None) != ""]
    elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        node.body = [
            each
            for each in node.body
            if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        ]


def _described(node: ast.AST) -> str:
    """Describe one node as text, without its empty fields, since each Python adds some."""

    def outline(value: object) -> object:
        if isinstance(value, list):
            return list(map(outline, value))
        return () if isinstance(value, ast.AST) else value  # the walk comes to it later

    fields = [(name, outline(each)) for name, each in ast.iter_fields(node)]
    return ascii((type(node).__name__, [each for each in fields if each[1] not in (None, [])]))
