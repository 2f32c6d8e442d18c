"""The scores of continuations: Waymo's Sim Agents metrics, and displacement errors."""
