"""Horseshoe probit regression with all its state on a GPU, or on the CPU by the same code. It needs JAX."""
