"""Posteriors of many means that share a prior, by integration in place of sampling."""
