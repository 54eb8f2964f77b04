"""Probit regression on a device. The rows are held once, in the precision that they came in."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsstan.design.design import Design
from hsstan.engines.device.choice import find_device, refuse, require_room
from hsstan.engines.plan import Plan
from hsstan.engines.venue import Venue
from hsstan.errors import DataWarning, warn
from hsstan.families import Bernoulli
from hsstan.models.jobs import run_job
from hsstan.models.options import Options
from hsstan.models.records import make_record, specify
from hsstan.models.standardised import screen, standardise
from hsstan.priors import Horseshoe
from hsstan.results.record import Data, Model, Record


@dataclass(frozen=True)
class _DeviceJob:
    model: Model
    data: Data
    device: str

    def run(self, plan: Plan, venue: Venue) -> Record:
        from hsstan.engines.device.sampler import sample_on_device  # JAX is an extra

        model = self.model
        problem, units = standardise(model, self.data, overwrite=False)
        notes = (*model.notes, *screen(model, problem))
        warn(notes, DataWarning)
        sampled = sample_on_device(problem, self.device, units.conversion(), model.terms, plan, venue)
        return make_record(replace(model, notes=notes), self.data, problem, units, sampled)


def fit_on_device(build: Callable[[], Design], options: Options, device: str) -> Record:
    """The design is built only once the options are known to suit, since that reads all of X."""
    family, plan = options.family, options.plan()
    is_probit = isinstance(family, Bernoulli) and family.link == "probit"
    refuse(
        {
            "any family but hsstan.Bernoulli(link='probit')": not is_probit,
            "any prior but RegularizedHorseshoe and Horseshoe": not isinstance(options.prior, Horseshoe | None),
            f"method={options.method!r}": options.method not in ("auto", "gibbs"),
            "run_dir": options.run_dir is not None,
            "an executor": options.executor is not None,
        }
    )
    find_device(device)
    design = build()
    model, rows = specify(design, options, plan.seed)
    data = rows()
    refuse(
        {
            "a sparse X": not isinstance(data.X, np.ndarray),
            "weights": bool((data.weights != 1).any()),
            "grouped columns": bool(model.recipe.bundles()),
        }
    )
    assert isinstance(data.X, np.ndarray)
    require_room(data.X, plan)
    model = replace(model, notes=tuple(design.notes()))
    return run_job(_DeviceJob(model, replace(data, X=np.ascontiguousarray(data.X)), device), plan, options.venue())
