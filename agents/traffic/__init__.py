"""Models of the other road users."""
