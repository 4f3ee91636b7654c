"""Export for TensorFlow Serving, and a client that labels through it."""

from tfpointseg.serving.client import RemoteLabeller
from tfpointseg.serving.saved_model import export

__all__ = ["RemoteLabeller", "export"]
