"""Searches over the subsets of a spike-and-slab regression, and the average over those subsets."""
