"""Expectation propagation for tasks that share which features matter together."""
