"""Rebuild a plain folder of problems in the other forms in which people keep the datasets."""

import io
import random
import shutil
import tarfile
import zipfile
from collections import defaultdict

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from raven_data.families.names import parse_name


def files_of(root):
    """The files in no order, as a disk lists them."""
    paths = sorted(path for path in root.rglob("*") if path.is_file())
    random.Random(0).shuffle(paths)
    return paths


def rearranged(root, out, pattern, splits=("train", "val", "test")):
    """Copy each file to the folder that the pattern makes of its layout and split."""
    words = dict(zip(("train", "val", "test"), splits, strict=True))
    for path in files_of(root):
        split = words[parse_name(f"{path.stem}.npz").split]
        folder = out / pattern.format(layout=path.parent.name, split=split)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    return out


def resized(root, size=80, resample=Image.Resampling.BOX):
    """Shrink the panels in place, and drop the XML, as a training script's cache does."""
    for path in files_of(root):
        if path.suffix == ".xml":
            path.unlink()
            continue
        arrays = dict(np.load(path))
        panels = arrays["image"].reshape(16, 160, 160).astype(np.uint8)
        small = [Image.fromarray(each).resize((size, size), resample) for each in panels]
        np.savez_compressed(path, **arrays | {"image": np.stack(small)})
    return root


def packed(root, archive, prefix="download/"):
    archive.parent.mkdir(parents=True, exist_ok=True)
    names = {path: f"{prefix}{path.relative_to(root)}" for path in files_of(root)}
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
            for path, name in names.items():
                out.write(path, name)
        return archive
    with tarfile.open(archive, f"w:{archive.suffix[1:].removeprefix('tar')}") as out:
        for path, name in names.items():
            out.add(path, name)
    return archive


def _png(panel):
    Image.fromarray(panel).save(content := io.BytesIO(), "PNG", compress_level=1)
    return {"bytes": content.getvalue(), "path": None}


def row_of(path):
    """A problem as a row of the copies on Hugging Face."""
    arrays = np.load(path)
    pictures = list(map(_png, arrays["image"].reshape(16, 160, 160).astype(np.uint8)))
    row = {
        "panels": pictures[:8],
        "choices": pictures[8:],
        "target": int(arrays["target"]),
        "id": parse_name(path.name).number,
        "meta_target": [arrays["meta_target"].tolist()],
    }
    if "relation_structure" in arrays:
        encoded = arrays["relation_structure_encoded"].tolist()
        return row | {"relation_structure_encoded": encoded, "relation_structure": [["malformed"]]}
    return row | {
        "meta_matrix": arrays["meta_matrix"].tolist(),
        "structure": [arrays["structure"].astype(str).tolist()],
        "meta_structure": [arrays["meta_structure"].tolist()],
        "metadata": path.with_suffix(".xml").read_text(),
    }


def as_parquet(root, out, pattern="{layout}", n_shards=1, row_group_size=2):
    rows = defaultdict(list)
    for path in files_of(root):
        if name := parse_name(path.name):
            rows[path.parent.name, name.split.replace("val", "validation")].append(row_of(path))
    for (layout, split), own in rows.items():
        folder = out / pattern.format(layout=layout)
        folder.mkdir(parents=True, exist_ok=True)
        for shard in range(n_shards):
            table = pa.Table.from_pylist(own[shard::n_shards])
            name = f"{split}-{shard:05}-of-{n_shards:05}.parquet"
            parquet.write_table(table, folder / name, row_group_size=row_group_size)
    return out


def with_twelve_rule_rows(root):
    """Rewrite exported problems as A-I-RAVEN's own generator stores them."""
    for path in root.rglob("*.npz"):
        arrays = dict(np.load(path))
        changed = np.ones((8, 2, 5), np.uint8)
        changed[arrays["target"]] = 0
        rules = np.pad(arrays["meta_matrix"], ((0, 4), (0, 0)))
        extra = {"meta_matrix": rules, "meta_answer_mods": changed.reshape(16, 5)}
        np.savez_compressed(path, **arrays | extra | {"structure": arrays["structure"].astype(str)})
        xml = path.with_suffix(".xml")
        xml.write_text("<Data>" + xml.read_text().partition(">")[2])
    return root


def with_mesh(root):
    """Lay one line, whose position stays constant, over each of A-I-RAVEN's problems."""
    box = "[0.08, 0.08, 0.5, 0.08]"
    component = (
        f'<Component name="Mesh"><Layout name="Mesh_Layout" Position="[{box}]" Uniformity="0">'
        f'<Entity bbox="{box}" Type="6" Size="0" Color="0" Angle="0" /></Layout></Component>'
    )
    attributes = ("Number/Position", "Type", "Size", "Color")
    rules = "".join(f'<Rule name="Constant" attr="{each}" />' for each in attributes)
    for path in root.rglob("*.npz"):
        arrays = dict(np.load(path))
        arrays["image"][:, 12:81, 11:14] = 0
        arrays["meta_matrix"][8:, 0] = 1
        arrays["meta_matrix"][[8, 8, 9, 10, 11], [4, 5, 6, 7, 8]] = 1
        tree = arrays["structure"].tolist()
        arrays["structure"] = np.array([*tree[:-2], "Mesh", "Mesh_Layout", "/", "/", "/", "/"])
        np.savez_compressed(path, **arrays)
        xml = path.with_suffix(".xml")
        text = xml.read_text().replace("</Struct>", f"{component}</Struct>")
        xml.write_text(text.replace("</Rules>", f"<Rule_Group>{rules}</Rule_Group></Rules>"))
    return root
