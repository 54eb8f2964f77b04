"""Networks with shrinkage priors, on a CPU or a GPU. They need the ``deep`` extra."""

from hsstan.errors import needs_extra

with needs_extra("deep", "hsstan.deep", "JAX and optax"):
    import jax  # noqa: F401
    import optax  # noqa: F401
