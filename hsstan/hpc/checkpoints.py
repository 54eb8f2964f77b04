"""How far a run has come, from the names and times of its files alone."""

import glob
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from hsstan.engines.chains import Round
from hsstan.engines.journal import LAST_CHECK


def _checkpoints(folder: Path) -> Iterator[Path]:
    # Unlike pathlib's, this passes over the hidden folders of files that are being written.
    return (folder / name for name in glob.iglob("**/chain-*/*_*_*_*.npz", root_dir=folder, recursive=True))  # noqa: PTH207


def last_change(folder: Path) -> float:
    return max((path.stat().st_mtime for path in _checkpoints(folder)), default=0.0)


def chain_rows(folder: Path) -> list[dict[str, Any]]:
    """For each chain that has a checkpoint, its furthest round, and its fit's last check of convergence."""
    furthest = {path.parent: path for path in sorted(_checkpoints(folder), key=lambda path: Round.parse(path.stem))}
    rows = []
    for chain, path in furthest.items():
        (_, draws, sampler), check = Round.parse(path.stem), {}
        with suppress(FileNotFoundError, ValueError):  # a power cut may have left it unwritten
            check = json.loads((chain.parent / LAST_CHECK).read_bytes())
        rows.append(
            {
                "fit": "/".join(part for part in chain.parent.relative_to(folder).parts if part != "checkpoints"),
                "chain": int(chain.name.removeprefix("chain-")),
                "sampler": sampler,
                "draws": draws,
                "saved": datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(" ", "seconds"),
                "checked_at": check.get("draws", math.nan),
                "r_hat": check.get("r_hat", math.nan),
                "ess": check.get("ess", math.nan),
            }
        )
    return rows
