"""How a value is written when it names a level, a class or a term."""

import numbers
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
