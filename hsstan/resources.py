"""Where the Stan programs and data sets are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent

STAN = _ROOT / "stan"
DATA = _ROOT / "data"
