"""From a score to its cause: replays, explanations, comparisons and stress tests."""
