"""``hsstan submit``, and the two commands that its jobs run."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import hsstan
from hsstan.cli.messages import complain
from hsstan.cli.options import FOLDER, OUTPUT, fit_arguments, given, model_options
from hsstan.cli.output import write_text
from hsstan.cli.results import check_fit_file, report_fit
from hsstan.errors import InputError
from hsstan.progress import Progress

_RESOURCES = {"time_limit": "time", "mem": "mem", "partition": "partition", "account": "account"}


@click.command()
@model_options
@click.option("--run-dir", type=FOLDER, required=True, help="The run's folder, on a disk that the nodes share.")
@click.option("--out", type=OUTPUT, help="Save the fit here too. It is always saved as fit.nc in the run folder.")
@click.option("--time-limit", metavar="TIME", help="For each job, such as 4:00:00. The run goes on past it.")
@click.option("--mem", metavar="SIZE", help="For each job, such as 8G.")
@click.option("--cpus-per-task", type=click.IntRange(1), help="For each chain's threads.  [default: --threads, or 1]")
@click.option("--partition", metavar="NAME")
@click.option("--account", metavar="NAME")
@click.option("--sbatch", metavar="OPTION", multiple=True, help="Any other, as in --sbatch=--qos=long. Repeat it.")
@click.option("--dry-run", is_flag=True, help="Prepare the folder and print the scripts, but submit nothing.")
def submit(
    run_dir: Path,
    out: Path | None,
    cpus_per_task: int | None,
    sbatch: tuple[str, ...],
    dry_run: bool,
    **parameters: Any,
) -> None:
    """Run a fit on Slurm, with a job for each chain.

    A job that follows them judges convergence, and then saves the fit or submits them again. FORMULA, DATA and the
    model's options are those of hsstan fit. Repeat the command to go on with a run that has stopped, or to extend it.
    """
    from hsstan.engines.venue import Share, Unfinished
    from hsstan.hpc import scripts, slurm
    from hsstan.models.run_folder import RunFolder

    if re.fullmatch(r"[\d:-]+", parameters["time"] or "") and "tv(" not in parameters["formula"]:
        raise InputError(f"--time names the column of dates. For Slurm's, write --time-limit {parameters['time']}.")
    resources = given({flag: parameters[name] for name, flag in _RESOURCES.items()})
    directives = [*map(scripts.directive, [*(f"--{flag}={value}" for flag, value in resources.items()), *sbatch])]
    folder, cpus = RunFolder.at(run_dir), cpus_per_task or parameters["threads"] or 1
    check_fit_file(out, parameters["data"], run_dir)
    by_hand = slurm.by_hand(folder.path)
    if not dry_run or slurm.Submission.of(folder.path):  # queued jobs read the scripts again
        slurm.require_idle(folder.path)
    try:
        finished = hsstan.fit(**fit_arguments(parameters), run_dir=folder.path, executor=Share())
    except Unfinished as unfinished:
        waiting = unfinished
    else:
        finished.save(folder.path / "fit.nc")
        return report_fit(finished, out)
    if cpus > 1 and waiting.sampler != "nuts-threaded" and len(parameters["data"]) == 1:
        complain("warning", f"These chains have no threads, so each will use one of its {cpus} CPUs. Ask for fewer.")
    made = scripts.make_scripts(folder.path, folder.request["chains"], cpus, directives, out and out.resolve())
    slurm.write_scripts(folder.path, made)
    if dry_run:
        pages = [f"# slurm/{name}.sh\n{text}" for name, text in made._asdict().items()]
        return write_text("\n".join([*pages, f"# To submit them:\n{by_hand}"]))
    waiting.compile(Progress(parameters["progress"] is None))  # here, where there is a network
    sent = slurm.send(folder.path)
    write_text(
        f"Submitted {folder.request['chains']} chains as job array {sent.array}, and job {sent.judge} to judge them.\n"
        f"To follow the run:  hsstan status {shlex.quote(str(run_dir))}\n"
        f"To stop it:         {slurm.cancel(folder.path)}"
    )
    return None


@click.command(hidden=True)
@click.argument("run_dir", type=FOLDER)
@click.argument("chain", type=click.IntRange(0))
def work(run_dir: Path, chain: int) -> None:
    """Run one chain as far as is worth it without a verdict."""
    from hsstan.engines.venue import Share, Unfinished
    from hsstan.hpc.slurm import PLAN
    from hsstan.machine import allotted_cpus
    from hsstan.models.resume import resume
    from hsstan.models.run_folder import RunFolder

    folder = RunFolder.at(run_dir)
    if chain < (plan := folder.plan(allotted_cpus(), PLAN)).chains:
        with suppress(Unfinished):
            resume(folder, plan, Share((chain,)), Progress())


@click.command(hidden=True)
@click.argument("run_dir", type=FOLDER)
@click.argument("out", type=OUTPUT, required=False)
def judge(run_dir: Path, out: Path | None) -> None:
    """Save the fit if the run is finished, or else submit its chains again."""
    from hsstan.api.loading import as_result
    from hsstan.engines.venue import Share, Unfinished
    from hsstan.hpc import slurm
    from hsstan.models.resume import resume
    from hsstan.models.run_folder import RunFolder

    folder = RunFolder.at(run_dir)
    plan = folder.plan(1, slurm.PLAN)
    try:
        result = as_result(resume(folder, plan, Share(), Progress()))
    except Unfinished:
        return write_text(f"Not finished yet. Submitted job array {slurm.send_again(folder.path).array}.")
    result.save(folder.path / "fit.nc")
    folder.finish(plan, converged=result.converged)
    return report_fit(result, out)
