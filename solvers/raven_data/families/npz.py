"""Read a problem's arrays, as the RAVEN family and PGM store them.

Only the keys named here are loaded. So `predict` and `meta_answer_mods`, which give the answer
away, never reach prepared data or a solver.
"""

import numpy as np

from raven_data.families.directories import File
from raven_data.families.family import MESH, RAVEN, DataFamily, family_of
from raven_data.families.layouts import MESH_LAYOUTS, RAVEN_LAYOUTS, Layout
from raven_data.problem import FULL_SIZE, LEAST_SIZE, N_OPTIONS, N_PANELS, Bytes, DataError
from raven_data.records import Problem

_RULE_KEYS = ("relation_structure_encoded", "meta_matrix")

Arrays = dict[str, np.ndarray]


def read_npz(file: File, layout: Layout) -> Problem:
    """Read and validate a problem without its XML. Raise DataError if the file is unusable."""
    arrays, family = file.arrays("image", "target", "structure", *_RULE_KEYS), family_of(layout)
    if (told := layout_from_structure(arrays.get("structure"))) and told.name != layout.name:
        raise DataError(f"{file}: it is a problem of {told.name}, not of {layout.name}")
    if family in (RAVEN, MESH) and _has_mesh(arrays) != layout.has_mesh:
        raise DataError(f"{file}: it has {'no' if layout.has_mesh else 'a'} mesh, unlike the first")
    if family is RAVEN and _has_mesh_rows(arrays):  # A-I-RAVEN leaves them empty
        arrays["meta_matrix"] = arrays["meta_matrix"][: RAVEN.n_rule_rows]
    panels, target = _panels_and_target(file, arrays, family)
    rules = (_checked(file, arrays, x, family.rule_shape, 1) for x in _RULE_KEYS if x in arrays)
    return Problem(panels, target, next(rules, None), scene=None)


def read_panels(file: File, family: DataFamily) -> tuple[Bytes, int]:
    """Read only a problem's panels and its answer."""
    return _panels_and_target(file, file.arrays("image", "target"), family)


def _panels_and_target(file: File, arrays: Arrays, family: DataFamily) -> tuple[Bytes, int]:
    shape = arrays["image"].shape if "image" in arrays else ()
    size = FULL_SIZE
    if shape == family.misdeclared_shape:
        # Only the declared shape is wrong: the bytes run panel by panel. A transpose gives noise.
        arrays["image"] = arrays["image"].reshape(N_PANELS, size, size)
    elif len(shape) == 3 and shape[1] == shape[2] and LEAST_SIZE <= shape[1] <= FULL_SIZE:
        size = shape[1]  # people keep the datasets resized
    panels = _checked(file, arrays, "image", (N_PANELS, size, size), 255)
    return panels, int(_checked(file, arrays, "target", (), N_OPTIONS - 1))


def _checked(file: File, arrays: Arrays, key: str, shape: tuple[int, ...], highest: int) -> Bytes:
    if key not in arrays:
        raise DataError(f"{file}: it has no {key!r} array")
    array = arrays[key]
    if array.shape != shape or array.dtype.kind not in "iu":
        raise DataError(
            f"{file}: {key!r} must be integers of shape {shape}, "
            f"got {array.dtype} of shape {array.shape}"
        )
    if array.min() < 0 or array.max() > highest:
        raise DataError(f"{file}: {key!r} must lie between 0 and {highest}")
    return array.astype(np.uint8, copy=False)


def _has_mesh_rows(arrays: Arrays) -> bool:
    rules = arrays.get("meta_matrix")
    return rules is not None and rules.shape == MESH.rule_shape and rules.dtype.kind in "iu"


def _has_mesh(arrays: Arrays) -> bool:
    if _has_mesh_rows(arrays):
        return bool(arrays["meta_matrix"][RAVEN.n_rule_rows :].any())
    told = layout_from_structure(arrays.get("structure"))
    return bool(told and told.has_mesh)


def family_in(file: File) -> DataFamily:
    """Return whether a file that is named as RAVEN's is of that family, or has a mesh."""
    return MESH if _has_mesh(file.arrays("structure", "meta_matrix")) else RAVEN


def variant_in(file: File) -> str | None:
    """Return the variant of RAVEN that wrote the file, if its arrays tell."""
    arrays = file.arrays("predict", "meta_matrix")
    if _has_mesh_rows(arrays):
        return "A-I-RAVEN"
    return "RAVEN-FAIR" if "predict" in arrays and arrays["predict"].ndim == 1 else None


def structure_of(layout: Layout) -> list[str]:
    """Return the `structure` array: a layout's tree in pre-order, where / closes a node."""
    names = [(each.name, each.arrangement) for each in layout.components]
    if layout.has_mesh:
        names.append(("Mesh", "Mesh_Layout"))
    nodes = [name for pair in names for name in (*pair, "/", "/")]
    return ["Scene", layout.structure, *nodes, "/", "/"]


_BY_STRUCTURE = {
    tuple(structure_of(each)): each for each in (*RAVEN_LAYOUTS.values(), *MESH_LAYOUTS.values())
}


def layout_from_structure(structure: np.ndarray | None) -> Layout | None:
    if structure is None or structure.dtype.kind not in "SU":
        return None
    names = np.ravel(structure).tolist()
    return _BY_STRUCTURE.get(tuple(x.decode("latin-1") if type(x) is bytes else x for x in names))


def read_layout(file: File) -> Layout:
    """Read the layout from the file itself, for when its folder's name does not give it."""
    if layout := layout_from_structure(file.arrays("structure").get("structure")):
        return layout
    raise DataError(
        f"{file}: neither its 'structure' array nor its folder's name tells its layout; "
        "put it in a folder such as center_single"
    )
