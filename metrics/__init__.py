"""Pure functions of a scene and a rollout: the sub-scores and their totals."""
