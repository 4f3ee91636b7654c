"""Semantic segmentation of 3D scans with TensorFlow and Keras."""

import os

# TensorFlow reads this once, when it is first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

__version__ = "0.1.0"
