"""Simulated laser scans with their true classes: from the air, from a van and from tripods."""

from tfpointseg.simulation.examples import simulate_npm3d, simulate_survey
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.mixing import drape, paste
from tfpointseg.simulation.platforms import PLATFORMS, simulate
from tfpointseg.simulation.scene import Scene
from tfpointseg.simulation.terrain import LANDSCAPES

__all__ = [
    "LANDSCAPES",
    "PLATFORMS",
    "Kind",
    "Scene",
    "drape",
    "paste",
    "simulate",
    "simulate_npm3d",
    "simulate_survey",
]
