"""Trends and time-varying coefficients. Both engines sample the variances with the states integrated out."""
