# %% [markdown]
# # A network: which columns are tied, given all the others
#
# Thirteen chemical measurements of 178 wines are nearly all correlated. Many of those correlations are second-hand:
# two columns move together because both follow a third. A graph keeps only the direct ties.

# %%
import numpy as np

import hsstan

wine = hsstan.datasets.load("wine")
measurements = wine.iloc[:, 1:]
graph = hsstan.graphical(measurements, seed=1)
print(graph)
print("Pairs with a plain correlation beyond 0.2:", np.triu(measurements.corr().abs() > 0.2, 1).sum())

# %% [markdown]
# ## How sure is each edge?
#
# By default there is an edge where the 75% interval leaves out zero. The published rule is 50%, which is generous in a
# small, dense graph. For a figure, ask for more.

# %%
print({level: len(graph.edges_at(level)) for level in (0.5, 0.75, 0.9, 0.99)})
graph.plot(level=0.9)
graph.plot("heatmap")

# %% [markdown]
# ## What a hidden cause does
#
# The wines come from three cultivars, which the graph was not told. A cause that is left out ties together all that it
# affects. Taking out each cultivar's means leaves the ties within a cultivar.

# %%
within = hsstan.graphical(measurements - measurements.groupby(wine.iloc[:, 0]).transform("mean"), seed=1)
print(within.edges_at(0.99).round(2))

# %% [markdown]
# ## Go on in networkx

# %%
network = within.to_networkx(level=0.9)
print(sorted(network.degree, key=lambda node: -node[1])[:3])
