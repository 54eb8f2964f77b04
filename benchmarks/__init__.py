"""Effective draws per CPU second of hsstan and its peers. Run with ``python -m benchmarks``."""
