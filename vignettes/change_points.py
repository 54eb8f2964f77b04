# %% [markdown]
# # Change points in the Nile and a well log
#
# `trend_filter` shrinks the differences of a trend. With `order=1` most steps are nearly zero, and a few are as large
# as the data need.
#
# ## The Nile
#
# These are a century of annual flows at Aswan, where work on a dam began in 1898.

# %%
import matplotlib.pyplot as plt

import hsstan

flow = hsstan.datasets.load("nile").set_index("year")["volume"]
nile = hsstan.trend_filter(flow, order=1, seed=1)
print(nile)
figure, (above, below) = plt.subplots(2, sharex=True, height_ratios=(2, 1), figsize=(6.4, 5), layout="constrained")
nile.plot(steps=15, ax=above)
nile.plot("changes", ax=below)

# %% [markdown]
# The flow fell once, and was steady on either side. The orange band forecasts single years, with their noise.
#
# ## A well log
#
# A probe was lowered down a borehole, and its response jumps where one stratum meets the next. We take 250 of its
# 4,050 readings; the whole log takes some minutes.

# %%
readings = hsstan.datasets.load("well_log")["y"][1000:1250].rename("response").rename_axis("Reading")
well = hsstan.trend_filter(readings, order=1, seed=1)
well.plot()
large = well.change_points(size=5000)
print(large[large > 0.9].index.tolist())

# %% [markdown]
# Those readings begin a jump of over 5,000. They come in runs, as the dynamic horseshoe expects: a large step makes
# the next likelier to be large. `phi` is that persistence, and would be 0 under `prior=hsstan.Horseshoe()`.

# %%
print(well.summary().round(2))
