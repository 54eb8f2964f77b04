"""Gibbs sampling for wide, sparse and huge data. ``docs/architecture.md`` describes a sweep."""
