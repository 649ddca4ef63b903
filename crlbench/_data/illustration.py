"""A few held-out rows for a record to hold, so that a board can show the data and still follow from its records."""

import base64
import io
from typing import Any

import numpy as np

from crlbench._contracts.arrays import flat
from crlbench._data.part import Part

_ILLUSTRATED_ROWS = 60
# The most environments and the most images of each on a contact sheet.
_SHEET = 8
_SCATTERED_GROUPS, _SCATTERED_ROWS = 3, 300


def illustration(part: Part) -> dict[str, Any]:
    shape = part.rows.shape[1:]
    images = part.rows.dtype == np.uint8 and len(shape) >= 2 and shape[2:] in ((), (1,), (3,))
    return {"images": _contact_sheet(part)} if images else {"sample": _sample(part)}


def scatter(part: Part) -> dict[str, Any]:
    """For a first look: points of the first samples, in the first and last latent, and the first and last column.

    Each is a byte, on its axis's range. Images have no columns worth plotting.
    """
    if len(part.sample_shape) > 1:
        return {}
    groups = []
    for sample in part.samples[:_SCATTERED_GROUPS]:
        rows = next(iter(sample.observe(sample)))
        at = np.unique(
            np.linspace(0, len(rows) - 1, _SCATTERED_ROWS // len(part.samples[:_SCATTERED_GROUPS]), dtype=int)
        )
        groups.append(np.hstack([sample.latents(at)[:, [0, -1]], rows[at][:, [0, -1]]]))
    low, high = np.vstack(groups).min(axis=0), np.vstack(groups).max(axis=0)
    scaled = (((group - low) / np.where(high > low, high - low, 1) * 255).round() for group in groups)
    return {"scatter": [base64.b64encode(group.astype(np.uint8).tobytes()).decode() for group in scaled]}


def _contact_sheet(part: Part) -> str:
    """A PNG in base64, with a row of held-out images for each environment."""
    from PIL import Image

    count = min(_SHEET, part.counts.min())
    rows = [
        images[:count].reshape(count, *images.shape[1:3], -1) for images in part.split(part.rows)[:_SHEET]
    ]
    framed = np.pad(rows, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=128)
    sheet, file = np.vstack([np.hstack(row) for row in framed]), io.BytesIO()
    Image.fromarray(sheet.squeeze()).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _sample(part: Part) -> dict[str, Any]:
    return {
        name: [flat(rows[:_ILLUSTRATED_ROWS]).round(3).tolist() for rows in part.split(values)]
        for name, values in (("latents", part.latents), ("observations", part.rows))
    }
