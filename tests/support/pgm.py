"""Files in PGM's format. They are not PGM: each has one progression, of a square's size."""

import numpy as np

TRIPLE = [1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0]  # shape, size, progression


def pgm_panels(number, along="rows", split="train"):
    starts = np.random.default_rng(number).integers(1, 7, 3)
    left = 30 + 10 * ("train", "val", "test").index(split)  # so that no split repeats another
    sizes = starts[:, None] + np.arange(3)
    cells = (sizes if along == "rows" else sizes.T).ravel().tolist()
    target = number % 8
    options = [size for size in range(1, 10) if size != cells[8]][:7]
    options.insert(target, cells[8])
    panels = np.full((16, 160, 160), 255)
    for panel, size in zip(panels, cells[:8] + options, strict=True):
        panel[20 : 20 + 10 * size, left : left + 10 * size] = 0
    return panels, target


def write_pgm(folder, regime="neutral", along="rows", counts=(6, 2, 2)):
    folder.mkdir(parents=True, exist_ok=True)
    encoded = np.array([TRIPLE, *[[0] * 12] * 3])
    for split, count in zip(("train", "val", "test"), counts, strict=True):
        for number in range(1, count + 1):
            panels, target = pgm_panels(number, along, split)
            np.savez_compressed(
                folder / f"PGM_{regime}_{split}_{number}.npz",
                image=panels.reshape(160, 160, 16),
                target=target,
                relation_structure=np.array([[b"shape", b"size", b"progression"]]),
                relation_structure_encoded=encoded,
                meta_target=encoded.max(0),
            )
    return folder
