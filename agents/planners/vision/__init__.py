"""A planner that drives by the rendered strip alone."""
