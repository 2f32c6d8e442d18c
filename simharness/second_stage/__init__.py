"""Builds second-stage scenes for any first stage."""
