"""What every figure shares."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from hsstan.labels import shortened


def canvas(ax: Axes | None, height: float = 3.8, width: float = 6.4) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: str, width: int = 40) -> str:
    r"""A user's name, in which a $ would otherwise start a formula.

    >>> print(literal("cost $"))
    cost \$
    """
    return shortened(name, width).replace("$", r"\$")
