"""`lane-follow`: agents sample a route and a style from their history and the map, and then drive with care."""
