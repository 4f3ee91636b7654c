"""Pictures, 3D pages and evaluation reports."""

from tfpointseg.viz.maps import Section
from tfpointseg.viz.report import write_report
from tfpointseg.viz.viewing import View, save_picture, view

__all__ = ["Section", "View", "save_picture", "view", "write_report"]
