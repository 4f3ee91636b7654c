"""Pictures, 3D pages and evaluation reports."""

from tfpointseg.viz.report import write_report
from tfpointseg.viz.viewing import View, save_picture, view

__all__ = ["View", "save_picture", "view", "write_report"]
