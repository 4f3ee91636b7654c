"""A self-contained 3D page on plotly.js.

The legend is the page's own, since plotly reads names as markup, and the points are stored once for all
colourings.
"""

import base64
from collections.abc import Collection, Mapping
from html import escape

import numpy as np
from plotly.offline import get_plotlyjs

from tfpointseg.viz.colouring import CEILING, Colouring, classing_of
from tfpointseg.viz.document import asset, data_element, html_document
from tfpointseg.viz.rendering import camera_axes, surface_light


def _encode(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _by_axis(values: np.ndarray) -> dict[str, float]:
    return dict(zip("xyz", values.tolist(), strict=True))


def make_page(
    xyz: np.ndarray,
    rows: np.ndarray,
    colourings: Mapping[str, Colouring],
    first: str,
    title: str,
    hidden: Collection[str],
) -> str:
    """A page that shows the `rows` of a cloud, starting in the colouring `first`."""
    xyz = xyz[rows]
    low, high = xyz.min(axis=0), xyz.max(axis=0)
    xyz = xyz - (low + high) / 2  # float32 cannot hold survey coordinates
    half = np.maximum((high - low) / 2, 0.01) * 1.02
    # Below the middle, since perspective enlarges the front.
    centre = np.array([0, 0, xyz[:, 2].mean() / np.linalg.norm(half) - 0.15])
    data = {
        "xyz": [_encode(column, "<f4") for column in xyz.T],
        "light": _encode(surface_light(xyz) * 255, "u1"),
        "colourings": {
            name: {"groups": _encode(it.groups[rows], "u1"), "names": it.names, "colours": it.colours}
            for name, it in colourings.items()
        },
        "first": first,
        "classing": {name: classing_of(name, colourings) for name in colourings},
        "hidden": sorted(hidden),
        "half": _by_axis(half),
        "aspect": _by_axis(2 * half / np.linalg.norm(half)),
        "eye": _by_axis(centre - 2.3 * camera_axes(xyz, CEILING in hidden)[2]),
        "centre": _by_axis(centre),
    }
    body = f"""<aside>
<h1>{escape(title)}</h1>
<label for="mode">Colour by</label><select id="mode"></select>
<div id="legend"></div>
<p><label>Point size<input id="size" type="range" min="0.6" max="6" step="0.2" value="2.4"></label></p>
<small>{len(xyz):,} points shown. Drag to orbit, scroll to zoom, right-drag to pan.</small>
</aside>
<div id="plot"></div>
{data_element(data)}
<script>{get_plotlyjs()}</script>
<script>{asset("page.js")}</script>"""
    return html_document(title or "Point cloud", asset("page.css"), body)
