"""The one-screen account of a fit, as text and as HTML."""

import html
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from hsstan.errors import listing
from hsstan.families import Quantile, Survival
from hsstan.labels import shortened
from hsstan.results.record import Record
from hsstan.results.smooths import leading_smooths
from hsstan.results.summary import (
    COLUMNS,
    describe_terms,
    intercept_labels,
    interval,
    largest_terms,
    parameter_table,
    plain_labels,
)

_WIDTH, _SHOWN, _LEVEL = 100, 10, 0.9


class Account(NamedTuple):
    facts: list[tuple[str, str]]  # each with its heading
    tables: list[tuple[str, pd.DataFrame]]  # each with its caption
    remarks: list[str]

    def as_text(self) -> str:
        def wrapped(text: str, heading: str = "") -> str:
            return textwrap.fill(text, _WIDTH, initial_indent=heading, subsequent_indent=" " * len(heading))

        facts = [wrapped(text, f"{heading:<10}") for heading, text in self.facts]
        tables = [f"{caption}\n{table.to_string(float_format=_figure)}\n" for caption, table in self.tables]
        return "\n".join([*facts, "", *tables, *map(wrapped, self.remarks)])

    def as_html(self) -> str:
        facts = "".join(
            f'<tr><th style="text-align:left">{heading}</th><td style="text-align:left">{html.escape(text)}</td></tr>'
            for heading, text in self.facts
        )
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self.remarks)
        tables = "".join(f"<p>{title}</p>{own.to_html(float_format=_figure, border=0)}" for title, own in self.tables)
        # These classes keep MathJax from reading a $ in a name as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{facts}</table>{tables}{remarks}</div>'


def account(record: Record) -> Account:
    return Account([*_facts(record)], [*_tables(record)], [*_remarks(record)])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def formula_fact(formula: str | None, response: str = "y") -> tuple[str, str]:
    return "Formula", shortened(" ".join((formula or f"{response} ~ the columns of X").split()), 170)


def rows_used(count: int, dropped: int, where: str = "") -> str:
    return f"{count:,} rows{where}" + f" ({dropped:,} with missing values dropped)" * bool(dropped)


def noted(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    model, base = record.model, record.model.base_priors
    n_free = int(model.recipe.free().sum())
    yield formula_fact(model.formula, model.response)
    yield "Family", model.family.describe()
    weighted = f", with a total weight of {record.weights.sum():,.6g}" * bool((record.weights != 1).any())
    events = f", {record.weights @ record.y[:, 1]:,.0f} events" if isinstance(model.family, Survival) else ""
    counts = {"smooth": len(model.smooths), "grouped": len(model.recipe.bundles()) - len(model.smooths)}
    bundles = "".join(f" ({count:,} {kind} term{'s' * (count > 1)})" for kind, count in counts.items() if count)
    columns = f"{len(model.terms) - n_free:,} shrunk{bundles} and {n_free:,} free columns"
    imputed = f" in each of {len(record.tables)} imputed tables" * bool(record.tables)
    yield "Data", f"{rows_used(len(record.y), model.n_dropped, imputed)}{weighted}{events}; {columns}"
    if model.groupings:
        yield "Groups", listing(f"{shortened(own.name)} ({len(own.levels):,} levels)" for own in model.groupings)
    if model.projected:
        yield "Submodel", f"{record.n_draws:,} draws of the fit with seed {model.seed}, projected onto the terms below"
        return
    priors = []
    if model.prior:
        priors.append(model.prior.describe(f"{model.global_scale:.3g}" + " x sigma" * model.family.has_sigma))
    priors += [f"free normal(0, {base.free_scale:g})"] * bool(n_free) + [
        f"{'intercept' if model.family.has_intercept else 'thresholds'} t(3, scale {base.intercept_scale:g})"
    ]
    priors += [f"sigma half-t(3, scale {base.sigma_scale:g})"] * model.family.has_sigma
    priors += model.family.describe_priors() + [f"group sd half-t(3, scale {base.group_scale:g})"] * bool(
        model.groupings
    )
    priors += ["correlations LKJ(1)"] * any(grouping.pairs() for grouping in model.groupings)
    yield "Priors", "; ".join(priors) + (", on standardised data" if model.standardize else ", on unscaled columns")
    if model.prior:
        effective = record.stats["effective_nonzero"].ravel()
        lower, upper = interval(effective, _LEVEL)
        found = f"{effective.mean():,.1f} effective ({lower:,.1f} to {upper:,.1f})"
        guess = "" if model.expected_nonzero is None else f" against {round(model.expected_nonzero, 1):,g} expected"
        yield "Non-zeros", found + guess + ", for each class" * bool(model.family.predictors)
    if model.from_prior:
        yield "Sampling", f"{record.n_draws:,} draws from the prior, seed {model.seed}"
    else:
        yield "Sampling", describe_sampling(record)


def describe_sampling(record: Any) -> str:
    """Of any record of chains."""
    diagnostics, stored = record.diagnostics, record.posterior["beta"].shape[1]
    thinned = f" ({stored:,} kept)" * (stored < diagnostics.iterations) + " a table" * bool(diagnostics.tables)
    chains = f"{diagnostics.chains} {'chains' if diagnostics.pareto_k is None else 'paths'}"
    return f"{record.model.method}, {chains} of {diagnostics.iterations:,} draws{thinned}, seed {record.model.seed}"


def _tables(record: Record) -> Iterator[tuple[str, pd.DataFrame]]:
    if total := len(record.model.smooths):
        table = leading_smooths(record, _SHOWN).round({"nonlinear": 2, "edf": 1}).rename(shortened).rename_axis(None)
        count = f"The {_SHOWN} of {total:,} smooth terms that depart most" if total > _SHOWN else "Smooth terms"
        yield f"{count} (nonlinear is the weight on leaving the null shape):", table
    yield _effects(record)


def _effects(record: Record) -> tuple[str, pd.DataFrame]:
    total, shown, leading = len(record.effects), largest_terms(record, _SHOWN), describe_terms(record, None, _LEVEL).T
    others = [
        pd.DataFrame(leading, intercept_labels(record.model.family), COLUMNS),
        parameter_table(record, _LEVEL).rename("({})".format),
    ]
    largest = pd.DataFrame(describe_terms(record, shown, _LEVEL).T, plain_labels(record, shown), COLUMNS)
    table = pd.concat([largest, *(own.head(_SHOWN) for own in others)]).rename(shortened).rename_axis(None)
    if not record.model.projected:
        weights = [f"{value:.2f}" for value in record.shrinkage.ravel()[shown]]
        table["shrinkage"] = weights + [""] * (len(table) - len(shown))
    count = f"The {len(shown)} largest of {total:,} effects" if len(shown) < total else "Effects, largest first"
    return f"{count} (ranked per sd, shown in the data's units), with {_LEVEL:.0%} intervals:", table


def _remarks(record: Record) -> Iterator[str]:
    if record.model.from_prior:
        yield "These are draws from the prior, not a fit: the response only set its centre and scale."
        return
    if record.model.projected:
        yield "These draws predict as nearly like the whole fit as these terms can. They are not a refit of the terms."
        yield "A term stands in for those left out, so an interval clear of zero is no proof of its own effect."
        yield f"The whole fit: {record.diagnostics.verdict()}"
        return
    yield record.diagnostics.verdict()
    expected = record.model.expected_nonzero
    effective = interval(record.stats["effective_nonzero"].ravel(), _LEVEL)[0]
    # Every shrunk column adds a little, so a right guess is commonly exceeded threefold.
    if expected is not None and effective > max(3 * expected, expected + 5):
        yield (
            f"The data and the prior clash: the effective number of non-zeros is probably over {effective:,.0f}, where "
            f"the prior expected {expected:,.3g}. If many effects are real, these intervals are too narrow: "
            "refit with prior=hsstan.Ridge(), and compare the two."
        )
    if isinstance(record.model.family, Quantile):
        yield "A quantile's likelihood is a working one, so these intervals are too narrow, most of all in the tails."
    if record.moments:
        kept = record.n_draws
        yield (
            "The coefficients' means, sds, R-hat and ESS cover every draw, without ranks. "
            f"Intervals, ratios and probabilities rest on the {kept:,} draws that fit in memory."
        )
    yield from noted(record.model.notes)
