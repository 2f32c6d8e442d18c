"""Evaluation runs: their settings, work, storage and summaries."""
