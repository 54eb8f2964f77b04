"""Sigmoid belief networks with a horseshoe on their weights (Gan, Henao, Carlson and Carin 2015)."""

from hsstan.deep.belief.estimator import SigmoidBeliefNetwork

__all__ = ["SigmoidBeliefNetwork"]
