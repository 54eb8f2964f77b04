"""Figures as files, with no display."""

from pathlib import Path
from typing import Any

from hsstan.errors import InputError, quoted

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff", ".eps")


def prepare_figure(out: Path) -> None:
    """Call this before anything is drawn."""
    import matplotlib

    if out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot tell the format of the figure {out.name!r}. Name it {quoted(_SUFFIXES)}.")
    matplotlib.use("agg")


def save_figure(axes: Any, out: Path) -> None:
    axes.figure.savefig(out, dpi=200)
