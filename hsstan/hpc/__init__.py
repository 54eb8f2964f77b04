"""Runs on a cluster: Slurm jobs, and reports on a run folder."""
