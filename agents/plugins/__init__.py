"""Loads and calls users' policies.

This package, `policy.py` and what they import also run in the policy's own interpreter, which may be Python 3.9 with
nothing but NumPy.
"""
