"""Readers for the files of NAVSIM, OpenScene and nuPlan."""
