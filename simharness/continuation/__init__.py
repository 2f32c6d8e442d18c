"""Open-loop continuations of all agents: what a model is given, the scores of its answer, and runs of them."""
