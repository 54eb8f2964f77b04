"""Gibbs sampling of a sparse precision matrix, and of the effects on several responses that have one."""
