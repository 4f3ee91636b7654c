"""A PNG of a cloud, with a title and a legend."""

from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tfpointseg.terminal import printable
from tfpointseg.viz.colouring import CEILING, Colouring
from tfpointseg.viz.maps import Drawing, Section, draw_hillshade, draw_plan, draw_section
from tfpointseg.viz.rendering import render

_WIDTH_INCHES = 11
_AXIS_INCHES = 0.55
_DOTS_PER_INCH = 150
_LEGEND_CHARACTERS_PER_ROW = 135
_STYLE = {"text.parse_math": False, "text.usetex": False, "text.color": "#23272e", "font.size": 10.5}


def write_picture(
    path: Path | BinaryIO,
    xyz: np.ndarray,
    colouring: Colouring,
    title: str,
    shown: np.ndarray,
    hidden: Collection[str],
    drawing: Drawing = "oblique",
    unit: float = 1.0,
) -> None:
    """Draws the points for which `shown` is set. The legend marks the `hidden` classes.

    `xyz` is in metres, and a plan's axes are in units of `unit` metres.
    """
    xyz, colours = xyz[shown], to_rgba_array(colouring.colours)[colouring.groups[shown], :3]
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = (
            _oblique(xyz, colours, CEILING in hidden)
            if drawing == "oblique"
            else _map(xyz, colours, drawing, unit)
        )
        height = figure.get_figheight()
        figure.text(0.5, 1.01, title, ha="center", va="bottom", fontsize=13, fontweight="bold")
        if drawing != "hillshade" and colouring.scale:
            low, high, label = colouring.scale
            scale = ScalarMappable(Normalize(low, high), ListedColormap(colouring.colours))
            bar = figure.add_axes((0.3, -0.2 / height, 0.4, 0.13 / height))
            figure.colorbar(scale, bar, orientation="horizontal", label=label)
        elif drawing != "hillshade":
            _add_legend(figure, colouring, hidden)
        figure.savefig(path, format="png", dpi=_DOTS_PER_INCH, bbox_inches="tight", pad_inches=0.15)


def _oblique(xyz: np.ndarray, colours: np.ndarray, is_room: bool) -> Figure:
    image = render(xyz, colours, is_room)
    figure = Figure((_WIDTH_INCHES, _WIDTH_INCHES * np.clip(image.shape[0] / image.shape[1], 0.2, 0.65)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image, interpolation_stage="rgba")
    axes.set_axis_off()
    return figure


def _map(xyz: np.ndarray, colours: np.ndarray, drawing: Drawing, unit: float) -> Figure:
    width, depth = np.ptp(xyz[:, :2], axis=0) + 1e-6
    shape = 0.35 if isinstance(drawing, Section) else np.clip(depth / width, 0.2, 1)
    height = _WIDTH_INCHES * shape + _AXIS_INCHES
    figure = Figure((_WIDTH_INCHES, height))
    axes = figure.add_axes((0, _AXIS_INCHES / height, 1, 1 - _AXIS_INCHES / height))
    if isinstance(drawing, Section):
        draw_section(axes, xyz, colours, drawing, unit)
    elif drawing == "plan":
        draw_plan(axes, xyz, colours, unit)
    else:
        draw_hillshade(axes, xyz, unit)
    return figure


def _add_legend(figure: Figure, colouring: Colouring, hidden: Collection[str]) -> None:
    present = np.unique(colouring.groups)
    names = [colouring.names[group] for group in present]
    names = [printable(f"{name} (hidden)" if name in hidden else name) for name in names]
    dots = [Line2D([], [], marker="o", markersize=10, ls="", color=colouring.colours[it]) for it in present]
    rows = -(-sum(len(name) + 6 for name in names) // _LEGEND_CHARACTERS_PER_ROW)
    figure.legend(
        dots,
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=-(-len(names) // rows),
        frameon=False,
        handletextpad=0.1,
        columnspacing=1.1,
    )
