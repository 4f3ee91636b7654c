"""Beam pipelines, importable by their workers."""
