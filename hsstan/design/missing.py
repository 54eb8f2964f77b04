"""What to do about missing values."""

from collections.abc import Mapping

from hsstan.arrays import Bools
from hsstan.errors import InputError, check_choice, listing


def keep_rows(complete: Bools, counts: Mapping[str, int], missing: str, least: int) -> Bools:
    """``complete``, if the option allows dropping the rest and enough are left. ``counts`` is by column."""
    check_choice("missing", missing, ("error", "drop"))
    worst = listing(f"{name!r}: {count:,}" for name, count in sorted(counts.items(), key=lambda item: -item[1]))
    if counts and missing == "error":
        raise InputError(
            f"The data have missing values ({worst}). Fill them in, or pass missing='drop' to leave those rows out."
        )
    if complete.sum() < least:
        cause = f" once those with missing values are dropped ({worst}). Fill in or leave out such columns"
        raise InputError(f"There are {'too few' if complete.any() else 'no'} rows left to fit{cause * bool(counts)}.")
    return complete
