"""Whole-scene prediction and evaluation."""
