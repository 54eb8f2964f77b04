"""Networks that can be made smaller."""

import copy
from dataclasses import replace
from typing import ClassVar, Self

from hsstan.deep import pruning
from hsstan.deep.estimator import Estimator
from hsstan.deep.fitted import Fitted
from hsstan.errors import InputError, check_size


class Prunable(Estimator):
    _prunes = True
    _allowance: ClassVar[float] = 0.02

    def prune(self, allowance: float | None = None) -> Self:
        """A smaller copy, whose mean log likelihood on the training rows is lower by at most ``allowance``.

        By default that is 0.02, or 0.003 for a CompressedNetwork. A network is pruned once.
        To go further, prune the original with a larger allowance.
        """
        smaller = copy.copy(self)
        smaller._fitted = self._pruned(self._trained, allowance)
        return smaller

    @property
    def active_units(self) -> tuple[int, ...]:
        """The widths of the hidden layers that :meth:`prune` leaves."""
        return tuple(own["mean"].shape[2] for own in self.prune()._trained.params["layers"][:-1])

    def _pruned(self, fitted: Fitted, allowance: float | None) -> Fitted:
        if allowance is not None and not len(fitted.losses):
            raise InputError("This network is pruned already. For another allowance, prune the one that it came from.")
        check_size("allowance", allowance := self._allowance if allowance is None else allowance)
        if not len(fitted.losses):
            return fitted
        counts = fitted.counts[fitted.losses <= allowance][-1]
        params = pruning.prune(self._network(fitted.outcome.family), fitted.params, counts)
        return replace(fitted, params=params, counts=fitted.counts[:0], losses=fitted.losses[:0])
