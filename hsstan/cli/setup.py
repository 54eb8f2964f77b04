"""``hsstan setup``."""

import click

from hsstan.cli.options import look_up, quiet_option
from hsstan.cli.output import write_text


@click.command()
@click.option("--family", "families", metavar="NAME", multiple=True, help="[default: gaussian and bernoulli]")
@click.option("--prior", "priors", metavar="NAME", multiple=True, help="[default: regularized_horseshoe]")
@click.option("--probit", is_flag=True, help="Add the Bernoulli family with a probit link.")
@click.option("--groups", is_flag=True, help="Add the programs for group effects.")
@click.option("--threaded", is_flag=True, help="Add the programs for threads, which very tall data use.")
@click.option("--series", is_flag=True, help="Add the sampler for trends and tv() terms.")
@quiet_option
def setup(
    families: tuple[str, ...],
    priors: tuple[str, ...],
    probit: bool,
    groups: bool,
    threaded: bool,
    series: bool,
    progress: bool | None,
) -> None:
    """Fetch the toolchain, and compile what later fits need.

    Run it on a login node, so that compute nodes need no network. --family and --prior may be repeated.
    """
    from hsstan.cli import rehearsal
    from hsstan.engines.cache import cache_folder
    from hsstan.engines.cmdstan.toolchain import find_toolchain
    from hsstan.families import FAMILIES, Bernoulli, Gaussian
    from hsstan.priors import PRIORS, RegularizedHorseshoe
    from hsstan.progress import Progress

    chosen = [look_up("--family", name, FAMILIES)() for name in families] or [Gaussian(), Bernoulli()]
    chosen += [Bernoulli(link="probit")] * probit
    shrinkage = [look_up("--prior", name, PRIORS)() for name in priors] or [RegularizedHorseshoe()]
    shown = Progress(progress is None)
    write_text(f"Ready: CmdStan in {find_toolchain(shown).cmdstan}")
    for fit in rehearsal.small_fits(chosen, shrinkage, groups=groups, threaded=threaded, series=series):
        with shown.task(f"Preparing {fit.purpose} (a minute or two, if it is new)"):
            rehearsal.run(fit)
        write_text(f"Ready: {fit.purpose}")
    write_text(f"The cache is {cache_folder()}. Compute nodes must see it at that path.")
