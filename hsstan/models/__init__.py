"""One module a model: each joins a design, a prior, an engine and a result."""
