"""Scenes, maps and geometry, and the readers that make them from data sets."""
