"""How a value is written when it names a level, a class or a term."""

import hashlib
import json
import numbers
import re
import unicodedata


def label_of(value: object) -> str:
    """The same text for 2, 2.0 and " 2", so that levels match however a table was stored.

    >>> label_of(2.0), label_of(" b"), label_of(True)
    ('2', 'b', 'True')
    """
    text = unicodedata.normalize("NFC", str(value)).strip()
    return text.removesuffix(".0") if isinstance(value, numbers.Real) else text


def shortened(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def file_name(key: object) -> str:
    """A name that any file system takes, and that differs for each key even where case does not count.

    >>> file_name(("IL-6/CRP", 2))
    'IL-6_CRP_2-47e3d0d6'
    """
    parts = list(map(label_of, key if isinstance(key, tuple) else [key]))
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", "_".join(parts)).strip("_-")[:60]
    return f"{readable or 'fit'}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]}"
