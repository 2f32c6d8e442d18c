"""Camera sources, and the views drawn for people."""
