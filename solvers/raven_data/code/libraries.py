"""Tell installed libraries from code that a user may edit."""

import platform
import re
import sys
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path

# A plug-in and the platform pass each other objects of these, so both need the one installed copy.
SHARED_LIBRARIES = {"annotated_types", "numpy", "pydantic", "pydantic_core", "torch"}
# People build these from source too, but do not edit them to change a solver.
_ALWAYS_LIBRARIES = {*SHARED_LIBRARIES, "torchvision"}
_ALWAYS_LIBRARIES |= {"__main__", "raven_platform", "raven_reports"}  # no model computes with these
_STANDARD_LIBRARY = Path(platform.__file__).parent


def is_library(top_name: str, folder: Path) -> bool:
    """Return whether the module or package of that name in `folder` came from a package index."""
    if top_name in _ALWAYS_LIBRARIES or folder in (
        _STANDARD_LIBRARY,
        _STANDARD_LIBRARY / "lib-dynload",
    ):
        return True
    return any(map(_is_from_an_index, _installed_in(folder).get(top_name, ())))


def is_in_a_library(file: Path) -> bool:
    file = file.absolute()
    return any(
        is_library(file.relative_to(folder).parts[0].removesuffix(".py"), folder)
        for folder in map(Path, sys.path)
        if file.is_relative_to(folder) and not _is_above_site_packages(folder, file)
    )


def _is_above_site_packages(folder: Path, file: Path) -> bool:
    """Return whether a site-packages folder lies between `folder` and the file.

    Without a virtual environment, site-packages lies inside the standard library's folder.
    """
    return "site-packages" in file.relative_to(folder).parts


def library_versions() -> dict[str, str]:
    """Return the versions of Python and of each distribution that this process has imported."""
    versions = {"python": platform.python_version()}
    for folder in reversed(sys.path):  # an earlier folder hides a later one
        for name, providers in _installed_in(Path(folder)).items():
            if name in sys.modules:
                versions |= dict(map(_version, providers))
    return dict(sorted(versions.items()))


@cache
def _version(distribution: Distribution) -> tuple[str, str]:
    return distribution.name, distribution.version


@cache
def _is_from_an_index(distribution: Distribution) -> bool:
    """Return whether conda installed the distribution, or pip took it from an index.

    pip notes the origin of whatever it installs from a folder, a file or a repository.
    """
    is_conda = (distribution.read_text("INSTALLER") or "").startswith("conda")
    return is_conda or distribution.read_text("direct_url.json") is None


@cache
def _installed_in(folder: Path) -> dict[str, list[Distribution]]:
    """Return the distributions by top-level name, ten times faster than importlib's own map."""
    providers: dict[str, list[Distribution]] = {}
    for distribution in distributions(path=[str(folder)]):
        listing = distribution.read_text("RECORD")
        # Elsewhere, metadata without a record is what a build leaves beside a user's source.
        if listing is None and folder.name in ("site-packages", "dist-packages"):
            listing = distribution.read_text("top_level.txt") or distribution.name.replace("-", "_")
        for name in set(re.findall(r"^\w+(?=[/.]|$)", listing or "", re.M)):
            providers.setdefault(name, []).append(distribution)
    return providers
