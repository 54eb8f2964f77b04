"""K-fold cross-validation."""

from hsstan.arrays import Ints
from hsstan.results.record import Data, Record
from hsstan.workflow.holdout import Effort, hold_out, in_row_order, rows_by_fold
from hsstan.workflow.scores import Scorer, Scores
from hsstan.workflow.validation import Outcome, Validation


def cross_validate(record: Record, folds: Ints, effort: Effort) -> Validation:
    outcome, scorer, held = Outcome.of(record), Scorer.of(record), rows_by_fold(folds)

    def score(fits: list[Record], rows: list[Data], seed: int) -> Scores:
        return Scores.mean_of([scorer.held_out(*table) for table in zip(fits, rows, strict=True)])

    return Validation(outcome, in_row_order(hold_out(record, held, effort, score), held), folds=folds)
