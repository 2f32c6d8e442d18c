"""Whatever moves: policies, the ego vehicle and traffic."""
