"""A self-contained 3D page on plotly.js.

The legend is the page's own, since plotly reads names as markup, and the points are stored once for all
colourings.
"""

import base64
import json
from collections.abc import Collection, Mapping
from html import escape

import numpy as np
from plotly.offline import get_plotlyjs

from tfpointseg.viz.colouring import CEILING, Colouring
from tfpointseg.viz.document import html_document
from tfpointseg.viz.rendering import camera_axes, surface_light

_STYLE = """
body { display: flex; height: 100vh }
aside { width: 210px; flex: none; padding: 16px; overflow-y: auto; border-right: 1px solid #e3e6ea }
h1 { font-size: 16px; margin: 0 0 12px; overflow-wrap: anywhere }
select { font: inherit; width: 100%; padding: 4px; margin: 4px 0 12px }
#legend label { display: flex; align-items: center; gap: 7px; padding: 2px 0; cursor: pointer }
#legend i { width: 13px; height: 13px; border-radius: 50%; flex: none }
#legend span { flex: 1; overflow-wrap: anywhere }
small { color: #69717d }
#size { width: 100% }
#plot { flex: 1; min-width: 0 }
"""

_SCRIPT = """
const element = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const data = JSON.parse(element("data").textContent);
const [x, y, z] = data.xyz.map((text) => new Float32Array(bytes(text).buffer));
const light = bytes(data.light);
const hidden = new Set(data.hidden);
const shaded = (hex) => `rgb(${[1, 3, 5].map((at) => 0.55 * parseInt(hex.substr(at, 2), 16))})`;
const axis = (half) => ({ visible: false, range: [-half, half], showspikes: false });
const layout = {
  margin: { l: 0, r: 0, t: 0, b: 0 },
  showlegend: false,
  uirevision: "keep the camera",
  scene: {
    xaxis: axis(data.half.x), yaxis: axis(data.half.y), zaxis: axis(data.half.z),
    aspectmode: "manual", aspectratio: data.aspect, hovermode: false,
    camera: { eye: data.eye, center: data.centre },
  },
};

function draw() {
  const colouring = data.colourings[element("mode").value];
  const rowsOfGroup = colouring.names.map(() => []);
  bytes(colouring.groups).forEach((group, row) => rowsOfGroup[group].push(row));
  const traces = [];
  element("legend").replaceChildren();
  rowsOfGroup.forEach((rows, group) => {
    if (!rows.length) return;
    const name = colouring.names[group], colour = colouring.colours[group], index = traces.length;
    const pick = (values) => Float32Array.from(rows, (row) => values[row]);
    traces.push({
      type: "scatter3d", mode: "markers", hoverinfo: "skip", visible: !hidden.has(name),
      x: pick(x), y: pick(y), z: pick(z),
      marker: {
        size: +element("size").value, color: pick(light), cmin: 0, cmax: 255,
        colorscale: [[0, shaded(colour)], [1, colour]],
      },
    });
    const toggle = make("input", { type: "checkbox", checked: !hidden.has(name) });
    toggle.onchange = () => {
      hidden[toggle.checked ? "delete" : "add"](name);
      Plotly.restyle("plot", { visible: toggle.checked }, [index]);
    };
    const swatch = make("i"), entry = make("label");
    swatch.style.background = colour;
    const share = make("small", { textContent: `${((100 * rows.length) / x.length).toFixed(1)}%` });
    entry.append(toggle, swatch, make("span", { textContent: name }), share);
    element("legend").append(entry);
  });
  Plotly.react("plot", traces, layout, { responsive: true, displayModeBar: false });
}

element("mode").append(...Object.keys(data.colourings).map((name) => new Option(name)));
element("mode").value = data.first;
element("mode").onchange = draw;
element("size").onchange = () => Plotly.restyle("plot", { "marker.size": +element("size").value });
draw();
"""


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
    centre = np.array(
        [0, 0, xyz[:, 2].mean() / np.linalg.norm(half) - 0.15]
    )  # perspective enlarges the front
    data = {
        "xyz": [_encode(column, "<f4") for column in xyz.T],
        "light": _encode(surface_light(xyz) * 255, "u1"),
        "colourings": {
            name: {"groups": _encode(it.groups[rows], "u1"), "names": it.names, "colours": it.colours}
            for name, it in colourings.items()
        },
        "first": first,
        "hidden": sorted(hidden),
        "half": _by_axis(half),
        "aspect": _by_axis(2 * half / np.linalg.norm(half)),
        "eye": _by_axis(centre - 2.3 * camera_axes(xyz, CEILING in hidden)[2]),
        "centre": _by_axis(centre),
    }
    embedded = json.dumps(data).replace("<", "\\u003c")  # so that no name can close the script element
    body = f"""<aside>
<h1>{escape(title)}</h1>
<label for="mode">Colour by</label><select id="mode"></select>
<div id="legend"></div>
<p><label>Point size<input id="size" type="range" min="0.6" max="6" step="0.2" value="2.4"></label></p>
<small>{len(xyz):,} points shown. Drag to orbit, scroll to zoom, right-drag to pan.</small>
</aside>
<div id="plot"></div>
<script id="data" type="application/json">{embedded}</script>
<script>{get_plotlyjs()}</script>
<script>{_SCRIPT}</script>"""
    return html_document(title or "Point cloud", _STYLE, body)
