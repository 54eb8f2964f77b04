"""The nearest model that brms offers. It needs ``Rscript`` on the path, with brms and splines2."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.standardised import QUANTILE, Standardised

_FAMILIES = {
    "student_t": "student()",
    "quantile": "asym_laplace()",
    "logit": "bernoulli()",
    "probit": "bernoulli('probit')",
    "negative_binomial": "negbinomial()",
    "gamma": "Gamma('log')",
    "ordinal": "cumulative()",
    "categorical": "categorical(refcat = NA)",
    "cox": "brmsfamily('cox')",
}
_RESPONSES = {"binomial": "y | trials(second)", "weibull": "y | cens(1 - second)", "cox": "y | cens(1 - second)"}


def write_model(data: Standardised) -> tuple[str, dict[str, Any]]:
    """Its Stan program and that program's data."""
    table = pd.DataFrame(data.X).add_prefix("x")
    terms = [*table, *["offset(known)"] * (data.offset is not None), *["(1 | g)"] * (data.group is not None)]
    y = data.y + (data.family in ("ordinal", "categorical"))
    table = table.assign(y=y, second=data.second, known=data.offset, g=data.group).dropna(axis=1)
    formula = f"{_RESPONSES.get(data.family, 'y')} ~ {' + '.join(terms)}"
    fixed = f", quantile = {QUANTILE}" * (data.family == "quantile")
    parts = [f"mu{k:.0f}" for k in sorted(set(y))] if data.family == "categorical" else [""]
    horseshoe = f"horseshoe(scale_global = {data.global_scale}, scale_slab = 2, df_slab = 4)"
    priors = " + ".join(f"set_prior('{horseshoe}', dpar = '{part}')" for part in parts)
    script = f"""
        suppressMessages(library(brms))
        model <- list(bf({formula}{fixed}), data = read.csv('table.csv'), prior = {priors},
                      family = {_FAMILIES.get(data.family, f"{data.family}()")})
        writeLines(do.call(stancode, model), 'model.stan')
        jsonlite::write_json(unclass(do.call(standata, model)), 'data.json', auto_unbox = TRUE, digits = NA)
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "table.csv", index=False)
        subprocess.run(["Rscript", "-"], input=script, text=True, cwd=folder, check=True)
        return (folder / "model.stan").read_text(), json.loads((folder / "data.json").read_text())
