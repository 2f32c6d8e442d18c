"""`reprojected` cameras: recorded photographs, warped to the simulated pose and traffic."""
