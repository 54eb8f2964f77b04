"""What a run folder holds, in words and as a table. It opens no checkpoint, so it is quick on a login node."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from hsstan.hpc import slurm
from hsstan.hpc.checkpoints import chain_rows
from hsstan.labels import shortened
from hsstan.models.run_folder import RunFolder

_COLUMNS = ["fit", "chain", "sampler", "draws", "saved", "checked_at", "r_hat", "ess"]


def chain_table(folder: RunFolder) -> pd.DataFrame:
    """A chain that is warming up has no draws yet. The folder may also be that of a batch of fits."""
    rows = chain_rows(folder.path)
    if not any(row["fit"] for row in rows):
        seen = {row["chain"] for row in rows}
        rows += [{"fit": "", "chain": own, "draws": 0} for own in range(folder.plan(1).chains) if own not in seen]
    table = pd.DataFrame(rows, columns=_COLUMNS).sort_values(["fit", "chain"]).set_index(["fit", "chain"])
    return table if any(row["fit"] for row in rows) else table.droplevel("fit")


def overview(folder: RunFolder) -> Iterator[str]:
    if not folder.is_started:
        runs = [RunFolder(path.parent) for path in folder.path.glob("*/specification")]
        yield f"{sum(own.is_finished for own in runs)} of {len(runs)} fits are finished." if runs else "Refits:"
        return
    model, plan = folder.specification["model"], folder.plan(1)
    goal = f"of {plan.draws:,} draws" if plan.draws else f"until converged with ESS {plan.min_ess:,.0f}"
    title = model.get("formula") or model.get("response", "A graph")
    yield f"{shortened(title, 70)}: {plan.chains} chains {goal}, seed {plan.seed}"
    if folder.is_finished:
        yield f"Finished, and {'converged' if folder.request['converged'] else 'did not converge'}."
    elif not (last := slurm.Submission.of(folder.path)):
        yield "Not finished. If nothing is running it, repeat the call or the command that began it."
    else:
        yield f"Not finished. {_in_the_queue(folder, last)}"


def _in_the_queue(folder: RunFolder, last: slurm.Submission) -> str:
    try:
        states = Counter(own.state.lower() for own in slurm.queued(folder.path))
    except slurm.SlurmError:
        return last.stopped or f"It was last submitted as job array {last.array}. Slurm cannot be asked from here."
    if states:
        return f"Its jobs: {', '.join(f'{count} {state}' for state, count in sorted(states.items()))}."
    return last.stopped or "None of its jobs is in the queue. Submit the run again to go on with it."
