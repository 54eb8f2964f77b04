"""K-fold cross-validation."""

from collections.abc import Sequence

from hsstan.results.record import Data, Record
from hsstan.workflow.folds import Held
from hsstan.workflow.holdout import Effort, hold_out, in_row_order
from hsstan.workflow.scores import Scorer, Scores
from hsstan.workflow.validation import Outcome, Validation


def cross_validate(record: Record, held: Sequence[Held], effort: Effort) -> Validation:
    outcome, scorer = Outcome.of(record), Scorer.of(record)

    def score(fits: list[Record], rows: list[Data], seed: int) -> Scores:
        return Scores.mean_of([scorer.held_out(*table) for table in zip(fits, rows, strict=True)])

    return Validation(outcome, in_row_order(hold_out(record, held, effort, score), held), held=held)
