"""Readers for the data sets that come as clips, Argoverse 2 and Waymo, and the way between clips and logs."""
