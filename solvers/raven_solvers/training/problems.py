"""Read one part's problems for a device: scenes are drawn there, and pixels are sent or kept."""

from functools import lru_cache

import numpy as np
import torch
from jaxtyping import UInt8
from torch import Tensor

from raven_data.atlas import Atlas, atlas_of
from raven_data.cache.dataset import Part
from raven_data.cache.workers import chunks
from raven_data.families.layouts import Layout
from raven_data.pgm_style.drawing import Painter
from raven_data.records import Records, label_type
from raven_data.scene_records import Rows, SceneRecords, expanded, scene_label_type
from raven_solvers.training.transfer import sent, staged

Pixels = UInt8[Tensor, "batch 16 size size"]


class Problems:
    """Reads problems in two steps, `fetch` and then `pixels`.

    `fetch` uses only the host's memory, so a thread may call it ahead of `pixels`.
    """

    def __init__(self, part: Part, device: torch.device) -> None:
        self.layout, self._part, self._device = part.geometry, part, device
        self._records = part.open()
        is_drawn = isinstance(self._records, SceneRecords)
        self.label_type = (scene_label_type if is_drawn else label_type)(self.layout)
        self._resident: Pixels | None = None

    @property
    def pixel_bytes(self) -> int:
        """Return the size of the stored pixels, which is 0 for scenes."""
        return 0 if isinstance(self._records, SceneRecords) else self._records["panels"].nbytes

    def keep_on_device(self) -> None:
        """Copy any stored pixels to the device, so that batches need not send them."""
        if not isinstance(self._records, SceneRecords):
            panels = self._records["panels"]
            self._resident = torch.empty(panels.shape, dtype=torch.uint8, device=self._device)
            for rows in chunks(len(panels)):
                own = slice(rows.start, rows.stop)
                self._resident[own] = sent(torch.tensor(panels[own]), self._device)

    def fetch(self, rows: Rows) -> tuple[Records, Tensor]:
        """Return the labels, and what `pixels` needs: object codes, rows, or the pixels."""
        if isinstance(self._records, SceneRecords):
            scenes = self._records.scenes[rows]
            labels = expanded(scenes, self.layout, self.label_type)
            parcel = scenes["codes"].astype(np.int64)
        else:
            labels = np.empty(len(rows), self.label_type)
            for name in self.label_type.names or ():
                labels[name] = self._records[name][rows]
            parcel = self._records["panels"][rows] if self._resident is None else rows
        return labels, staged(torch.from_numpy(parcel), self._device)

    def pixels(self, parcel: Tensor) -> Pixels:
        """Turn the tensor that `fetch` returned into pixels on the device."""
        parcel = sent(parcel, self._device)
        if not isinstance(self._records, SceneRecords):
            return parcel if self._resident is None else self._resident[parcel]
        if self._device.type == "cpu":  # where NumPy copies rows faster than torch
            return torch.from_numpy(atlas_of(self.layout, self._part.size).draw(parcel.numpy()))
        return atlas_on(self._device, self.layout, self._part.size).draw(parcel)


@lru_cache(maxsize=7)
def atlas_on(device: torch.device, layout: Layout, size: int) -> Atlas | Painter:
    """Return the layout's atlas with its tables on the device."""
    return atlas_of(layout, size).converted(torch, lambda each: sent(torch.tensor(each), device))
