# %% [markdown]
# # Biomarkers of survival
#
# We simulate a cohort of 250 patients, followed for up to eight years after surgery. Age and stage are known to matter.
# The question is whether any of 80 genes adds to them. One gene does, and so do the six of one pathway, each a little.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
pathway = [f"wnt{j}" for j in range(6)]
data = pd.DataFrame(rng.normal(size=(250, 80)), columns=[*pathway, *(f"gene{j}" for j in range(74))])
data = data.assign(age=rng.normal(62, 9, 250).round(), stage=rng.choice(["I", "II", "III"], 250))
log_hazard = 0.03 * (data.age - 62) + data.stage.map({"I": 0, "II": 0.5, "III": 1.1})
log_hazard += 0.7 * data.gene0 + 0.2 * data[pathway].sum(axis=1)
# The risk is high just after surgery, falls, and rises again in later years.
unit = rng.exponential(size=250) * np.exp(-log_hazard)
death, last_seen = np.minimum(30 * unit**1.7, 8 * unit**0.5), rng.uniform(2, 8, 250)
data = data.assign(years=np.minimum(death, last_seen), died=death < last_seen)

# %% [markdown]
# ## Fit
#
# `Surv` makes it a Cox model, with a smooth baseline hazard. The clinical covariates are `free`, so that a gene must
# add to them and cannot stand in for them. `grouped` lets the pathway's genes escape shrinkage together.

# %%
fit = hsstan.fit(f"Surv(years, died) ~ free(age + stage) + grouped({' + '.join(pathway)}) + .", data, seed=1)
print(fit)
fit.plot(top=14)

# %% [markdown]
# ## Hazard ratios
#
# The true ones are 1.03 a year of age, 1.65 and 3.00 for the stages, 2.01 for `gene0`, and 1.22 for each gene of the
# pathway.

# %%
ratios = fit.summary(exponentiate=True).loc[:, "mean":"shrinkage"]
print(ratios.loc[["age", "stage[T.II]", "stage[T.III]", "gene0", "wnt0", "gene1"]].round(2))

# %% [markdown]
# ## Survival curves
#
# Two patients of 62 in stage II, who differ only in `gene0`. A hazard ratio from `predict` is against the average
# patient of the cohort.

# %%
patients = pd.DataFrame(0.0, ["gene0 low", "gene0 high"], data.columns).assign(age=62, stage="II", gene0=[-1, 1])
print(fit.predict(patients, "hazard_ratio").round(2))
print(fit.predict(patients, times=[1, 5]).round(2))

times = np.linspace(0, 7, 71)
curves = fit.predict(patients, times=times)
figure, ax = plt.subplots(figsize=(6.4, 3.5), layout="constrained")
for name in patients.index:
    ax.plot(times, curves["mean"].loc[name], label=name)
    ax.fill_between(times, curves["lower"].loc[name], curves["upper"].loc[name], alpha=0.2)
ax.set(xlabel="Years after surgery", ylabel="Survival (mean and 90% interval)", ylim=(0, 1))
ax.legend(frameon=False)
