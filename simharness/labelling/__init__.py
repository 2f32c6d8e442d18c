"""Scores a vocabulary of plans in every scene of a split, for training."""
