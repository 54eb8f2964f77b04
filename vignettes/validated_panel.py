# %% [markdown]
# # From a raw table to a small validated panel
#
# A clinic measured 120 proteins in 220 patients, and wants a cheap test for relapse: a few proteins that add to age and
# stage. We simulate its table, with the usual flaws. Proteins 0, 1 and 2 matter, and each has correlated neighbours.

# %%
import numpy as np
import pandas as pd

import hsstan

rng = np.random.default_rng(1)
logs = 0.8 * rng.normal(size=(1220, 120)) + 0.6 * np.tile(rng.normal(size=(1220, 20)), 6)
everyone = pd.DataFrame(np.exp(3 + logs)).add_prefix("protein")
everyone = everyone.assign(age=rng.normal(60, 10, 1220).round(), stage=rng.choice(["I", "II", "III"], 1220))
risk = logs[:, :3] @ [1.4, -1.2, 1.0] + 0.03 * (everyone.age - 60) + 0.8 * (everyone.stage == "III") - 0.7
everyone["outcome"] = np.where(rng.logistic(risk) > 0, "relapse", "no relapse")
raw, later = everyone[:220].assign(patient=[f"P{number:03}" for number in range(220)]), everyone[220:]
raw.loc[rng.choice(220, 6, replace=False), "age"] = np.nan
print(raw[["patient", "outcome", "age", "stage", "protein0", "protein1"]].head(3).round(1))

# %% [markdown]
# ## Prepare and fit
#
# Concentrations are skewed, so we take logs. The identifier is no predictor, and becomes the index. Six ages are
# missing, and we drop those rows; with many more, we would pass a list of imputed tables as the data.
#
# We do not screen the proteins first. Any step that looks at the outcome must be repeated inside the validation.


# %%
def prepared(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**np.log(table.filter(like="protein")))


data = prepared(raw).set_index("patient")
fit = hsstan.fit("outcome ~ free(age + stage) + .", data, missing="drop", seed=1)
print(fit.exceedance(np.log(1.5), per_sd=True).nlargest(5, "probability").round(2))
fit.plot("shrinkage")

# %% [markdown]
# Those are the probabilities that an odds ratio is beyond 1.5 a standard deviation, in either direction.
#
# ## Do the proteins help at all?

# %%
clinical = hsstan.fit("outcome ~ free(age + stage)", data, missing="drop", seed=1)
print(hsstan.compare(clinical=clinical, proteins=fit).round(2))

# %% [markdown]
# ## How few are enough?
#
# `select` ranks the proteins, and repeats that search in each of ten folds. So every figure is from patients who had
# no say in the choice. Stability is the share of folds that made the same one.

# %%
selection = fit.select(max_terms=8)
print(selection)
selection.plot()

# %% [markdown]
# ## The panel
#
# Two proteins predict as well as all 120. The third real one is ranked next, but these patients cannot show that it is
# needed: a selection is a sufficient set, and not a list of every cause.
#
# The panel's predicted risks should match the shares who relapsed, among held-out patients.

# %%
selection.validation().plot()
panel = selection.submodel()
print(panel.summary(exponentiate=True).loc[panel.terms, "mean":"upper"].round(2))
panel.save("panel.nc")

# %% [markdown]
# The saved panel needs only its own columns. Having simulated the clinic, we can try it on 1,000 later patients.

# %%
patients = prepared(later)
predicted = hsstan.load("panel.nc").predict(patients[["age", "stage", *selection.terms]])["mean"]
print(f"Accuracy by cross-validation: {selection.validation().summary()['accuracy']:.2f}")
print(f"Accuracy on later patients:   {((predicted > 0.5) == (patients.outcome == 'relapse')).mean():.2f}")
