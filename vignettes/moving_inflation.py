# %% [markdown]
# # Which effects on US inflation have moved?
#
# We predict each quarter's inflation from the last quarter's inflation, unemployment and interest rate, over 50 years.
# `tv()` lets an effect move, and `1` inside it does so for the intercept.

# %%
import pandas as pd

import hsstan

macro = hsstan.datasets.load("macrodata")
data = macro[["infl", "unemp", "tbilrate"]].shift().add_prefix("last_").assign(inflation=macro.infl)
data["date"] = pd.PeriodIndex.from_fields(year=macro.year, quarter=macro.quarter, freq="Q")
data = data[2:]  # the source has no inflation for its first quarter

# %% [markdown]
# Under `DoubleGamma`, each effect drifts steadily, or is constant, or is zero. The default, `DynamicHorseshoe`, also
# allows sudden breaks, and takes longer.

# %%
fit = hsstan.fit("inflation ~ tv(1 + .)", data, time="date", prior=hsstan.DoubleGamma(), seed=1)
print(fit)
fit.plot()

# %% [markdown]
# ## Does it help to let them move?
#
# For a time series, `loo()` leaves the future out: each quarter of the second half is predicted from earlier ones
# alone. We compare with a model in which only the intercept moves.

# %%
steady = hsstan.fit("inflation ~ tv(1) + .", data, time="date", prior=hsstan.DoubleGamma(), seed=1)
print(hsstan.compare(all_move=fit.loo(refits=3), intercept_moves=steady.loo(refits=3)).round(2))

# %% [markdown]
# The difference is well inside its standard error, so the moving slopes describe the past but forecast no better. A
# negative `r2` says that both do worse than the later years' own mean, which no forecaster could have known.
#
# ## Forecast
#
# The next quarter's predictors are the last quarter's values.

# %%
print(fit.forecast(macro[["infl", "unemp", "tbilrate"]].tail(1).add_prefix("last_")).round(1))
