"""The result of `fit`."""

# Without this, `inspect.signature` fails on annotations that are imported only for type checking.
from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from laytheory.core.results.result import Result, format_notes
from laytheory.fitting.estimates import to_estimate_records
from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.inference.contrasts import NamedContrasts
from laytheory.fitting.inference.likelihood_ratio import LikelihoodRatio, compute_likelihood_ratio
from laytheory.fitting.inference.marginal_means import (
    MarginalMeans,
    PredictorValues,
    estimate_marginal_means,
)
from laytheory.fitting.reports.report import FitReport
from laytheory.fitting.reports.tables import build_estimates_table
from laytheory.fitting.variance_components import list_variance_components
from laytheory.formulas.parser import parse_with_default_responses
from laytheory.stats.cumulative import LINK_FUNCTIONS
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.stats.wald import WaldInference
from laytheory.utils.arrays import Floats
from laytheory.utils.display import DisplayPart
from laytheory.utils.errors import InputError, format_list, format_unknown_name, prefix_error_path
from laytheory.utils.extras import require_extra
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option

if TYPE_CHECKING:
    from laytheory.fitting.power.result import PowerAnalysis
    from laytheory.theories.fitted.theory import FittedTheory

_CHAIN_COUNT = 4


@dataclass(frozen=True, repr=False, eq=False)
class Fit(FittedModels, Result):
    """The result of `fit`, with one model per response. `to_frame()` returns the coefficients.

    Attributes:
        frame: The design matrices, the responses, and the table that they were built from.
        settings: The family, link, method and other options of the fit.
        scale: The rating scale, or None if none was given.
        fits: The fitted model of each response.
        added_means: The marginal means that the `means` argument of `fit` requested.
        added_test: The likelihood-ratio test that the `against` argument of `fit` requested.
    """

    _notes: list[str]
    added_means: Sequence[MarginalMeans] = ()
    added_test: LikelihoodRatio | None = None

    @property
    def rows(self) -> int:
        """The number of rows that were fitted."""
        return len(self.frame.y)

    @property
    def notes(self) -> list[str]:
        """The distinct notes on the models, the added means and the added test."""
        notes = [
            *self._notes,
            *(self.describe_uncentered_interactions() if self._tests else []),
            *(f"{name}: {note}" for name, fit in self.named_fits for note in fit.notes),
            *(note for means in self.added_means for note in means.notes),
            *(self.added_test.notes if self.added_test else []),
        ]
        return list(dict.fromkeys(notes))

    @property
    def tidy(self) -> pd.DataFrame:
        """The rows and columns that were fitted."""
        return pd.DataFrame(self.frame.table.columns | self.frame.values)

    @cached_property
    def theory(self) -> FittedTheory:
        """The fitted theory of a new rater's judgments, for `predict`, `explain` and `plan`.

        Raises:
            InputError: If the fit has no rating scale.
        """
        # This import is deferred because most fits never build a theory.
        from laytheory.fitting.theory_builder import build_theory

        if self.scale is None:
            raise InputError(
                f"a theory needs the rating scale. Give {format_option('scale')}, such as 1..9.",
                option="scale",
            )
        return build_theory(self.frame, self.fits, self.scale, self.settings.link)

    def save(self, path: StrPath) -> None:
        """Write the fitted theory as JSON.

        Args:
            path: The file to write.

        Raises:
            InputError: If the fit has no rating scale, or its appraisals are from a custom
                appraiser.
        """
        self.theory.save(path)

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"response": name, "term": term, **row}
            for name, fit in self.named_fits
            for term, row in zip(fit.terms, to_estimate_records(fit.coefficients), strict=True)
        ]

    def tests(self) -> pd.DataFrame:
        """Return the Type III test of each term: F, or chi-squared for an asymptotic Wald test.

        Returns:
            One row for each response and term.

        Raises:
            InputError: If the fit is Bayesian or bootstrapped.
        """
        if not isinstance(self.fits[0].inference, WaldInference):
            raise InputError("a Bayesian or bootstrapped fit has no tests. Use its means instead.")
        return pd.DataFrame(self._tests)

    def covariance(self, response: str | None = None) -> pd.DataFrame:
        """Return the covariance matrix of one response's coefficients.

        Args:
            response: The name of the response. It is required if the fit has several.

        Returns:
            A square table whose rows and columns are the terms.

        Raises:
            InputError: If `response` is unknown, or is omitted for a fit of several responses.
        """
        fits = dict(self.named_fits)
        if response is None and len(fits) > 1:
            raise InputError(
                f"the fit has several responses. Set `response` to one of: {format_list(fits)}.",
                option="response",
            )
        if response is not None and response not in fits:
            raise InputError(format_unknown_name("response", response, fits), option="response")
        fit = self.fits[0] if response is None else fits[response]
        return pd.DataFrame(fit.inference.covariance, list(fit.terms), list(fit.terms))

    def means(
        self,
        factors: str,
        contrasts: NamedContrasts | None = None,
        adjust: str | None = None,
        at: PredictorValues | None = None,
    ) -> MarginalMeans:
        """Estimate marginal means, and the contrasts between them.

        The levels of other factors are weighted equally, and numeric predictors are at their means.

        Args:
            factors: The factors, such as `"hope"`, `"hope, audience"` for their cells, or `"hope |
                audience"` to compare the first within each level of the second.
            contrasts: A mapping from each contrast's name to an expression in the levels, such as
                `{"extreme": "high - (low + mid) / 2"}`, or to a weight for each level. By default,
                every pair of levels is compared.
            adjust: The adjustment for multiple comparisons: `tukey`, `holm`, `bonferroni`, `sidak`,
                `fdr` or `none`. The default is `tukey` for pairs, and `holm` for named contrasts.
            at: One or more values for any predictor, to use instead of its mean or all its levels.

        Returns:
            The means and their contrasts, for every response.

        Raises:
            InputError: If a factor, level or adjustment is unknown, or a contrast is invalid.
        """
        return estimate_marginal_means(self, factors, contrasts, adjust, at)

    def against(self, other: Fit | str) -> LikelihoodRatio:
        """Compute the likelihood-ratio test between this model and a nested one.

        Args:
            other: The smaller or larger model, as a fit or as a formula over this fit's columns.

        Returns:
            The test for each response.

        Raises:
            InputError: If the models are not nested, or differ in their family, link or ratings, or
                this fit is Bayesian or used backward selection.
        """
        if isinstance(other, Fit):
            settings, other_settings = self.settings, other.settings
            if (settings.family, settings.link) != (other_settings.family, other_settings.link):
                raise InputError(
                    "the two models must have the same family and link, not "
                    f"{settings.title} and {other_settings.title}."
                )
            return compute_likelihood_ratio(self, other.frame)
        with prefix_error_path("against"):
            formula = parse_with_default_responses(self.frame.formula, other)
            if missing_columns := [
                name for name in formula.columns if name not in self.frame.table.columns
            ]:
                raise InputError(
                    f"the fit did not read {format_list(missing_columns)}. Fit the other formula "
                    "too, and pass that fit instead of the formula."
                )
            return compute_likelihood_ratio(
                self, self.settings.build_frame(formula, self.frame.table)
            )

    def power(
        self, term: str, raters: int | Sequence[int] = (20, 40, 80, 160), **options: Any
    ) -> PowerAnalysis:
        """Estimate the power of a term's test in studies with this fit's design.

        Args:
            term: The term as `tests` names it, such as `hope` or `hope:audience`.
            raters: The sample sizes.
            **options: The keyword arguments of `laytheory.power`.

        Returns:
            The power and its 95% interval, for each response and sample size.

        Raises:
            InputError: If an argument is invalid, or the model cannot be estimated at some size.
        """
        from laytheory.fitting.power.simulation import power

        return power(self, term, raters, **options)

    def report(self, path: StrPath | None = None) -> FitReport:
        """Build a report with the methods, tables and figure for a paper.

        Args:
            path: A file ending in .html or .md to which the report is saved, if given.

        Returns:
            The report, which notebooks display as HTML.

        Raises:
            InputError: If `path` has another suffix or cannot be written.
        """
        report = FitReport(self)
        if path is not None:
            report.save(path)
        return report

    def variation(self) -> pd.DataFrame:
        """Return the residual sd, and the sds and correlations of the random effects.

        Returns:
            One row for each response and variance component.
        """
        return pd.DataFrame(self._list_variance_components())

    def raters(self) -> pd.DataFrame:
        """Return each group's offsets from the coefficients, shrunk toward 0.

        Returns:
            One row for each response, grouping, group and term.

        Raises:
            InputError: If the formula has no random term.
        """
        tables = [
            pd.DataFrame(
                {"response": name, "grouping": block.term.name, "group": block.groups, "term": term}
                | {"offset": offsets}
            )
            for name, fit in self.named_fits
            for block, modes in zip(self.frame.random_blocks, fit.modes, strict=True)
            for term, offsets in zip(block.design.names, modes.T, strict=True)
        ]
        if not tables:
            raise InputError("the formula has no random term. Add one, such as (1 | rater).")
        return pd.concat(tables, ignore_index=True)

    def fitted(self) -> Floats:
        """Compute the expected ratings, including the random effects of each row's groups.

        Returns:
            An array of shape `[row, response]`.
        """
        columns = []
        for fit in self.fits:
            location = self.frame.x @ fit.slopes
            for block, modes in zip(self.frame.random_blocks, fit.modes, strict=True):
                location += np.vecdot(block.effects.z, modes[block.effects.codes])
            if fit.thresholds is not None and self.scale:
                cumulative = LINK_FUNCTIONS[self.settings.link].cdf(
                    fit.thresholds - location[:, None]
                )
                location = convert_cdf_to_pmf(cumulative) @ self.scale.values
            columns.append(location)
        return np.column_stack(columns)

    def draws(self, count: int = 4000, seed: int = 0) -> pd.DataFrame:
        """Draw independent samples from the posterior.

        Args:
            count: The number of draws for each response.
            seed: The random seed.

        Returns:
            A table with a row for each response and draw, and a column for each term and sd.

        Raises:
            InputError: If the fit is not Bayesian.
        """
        rng, tables = np.random.default_rng(seed), []
        for name, fit in self.named_fits:
            if fit.posterior is None:
                raise InputError(
                    f"only a Bayesian fit has draws. Use {format_option('method', 'bayes')}.",
                    option="method",
                )
            sd_names = [
                row["term"] for row in list_variance_components(fit, self.frame.random_blocks)
            ]
            index = pd.MultiIndex.from_product([[name], range(count)], names=["response", "draw"])
            values = np.hstack(fit.posterior.draw_samples(count, rng))
            tables.append(pd.DataFrame(values, index, [*fit.terms, *sd_names]))
        return pd.concat(tables)

    def to_arviz(self, count: int = 4000, seed: int = 0) -> Any:
        """Convert posterior draws to the container that ArviZ analyzes.

        Args:
            count: The number of draws for each response, which is divided among four chains.
            seed: The random seed.

        Returns:
            An xarray `DataTree` with a `posterior` group.

        Raises:
            InputError: If the fit is not Bayesian, or ArviZ is not installed.
        """
        require_extra("arviz", "to_arviz()", "draws() gives the same draws as a DataFrame.")
        import xarray

        responses, chain_length = self.frame.responses, count // _CHAIN_COUNT
        axes = {"response": responses, "chain": range(_CHAIN_COUNT), "draw": range(chain_length)}
        variables = {}
        for term, column in self.draws(chain_length * _CHAIN_COUNT, seed).items():
            # A DataTree treats a slash in a name as a path separator.
            name = str(term).replace("/", "\N{DIVISION SLASH}")
            variables[name] = (
                list(axes),
                column.to_numpy().reshape(len(responses), _CHAIN_COUNT, chain_length),
            )
        posterior = xarray.Dataset(variables, axes).transpose("chain", "draw", ...)
        return xarray.DataTree.from_dict({"posterior": posterior})

    def to_data(self) -> dict[str, Any]:
        data = {
            "rows": self.rows,
            "model": self.settings.title,
            "level": self.settings.level,
            "coefficients": self.to_records(),
            "tests": self._tests,
            "variation": self._list_variance_components(),
            "covariance": [
                {
                    "response": name,
                    "terms": list(fit.terms),
                    "matrix": fit.inference.covariance.tolist(),
                }
                for name, fit in self.named_fits
            ],
            "responses": [
                {
                    "response": name,
                    "ratings": fit.rating_count,
                    "log_likelihood": fit.log_likelihood,
                }
                for name, fit in self.named_fits
            ],
            "groups": self.groups,
            "understood": self.frame.table.notes,
            "notes": self.notes,
        }
        if self.added_means:
            data["means"] = [row for means in self.added_means for row in means.mean_rows]
            data["contrasts"] = [row for means in self.added_means for row in means.contrast_rows]
        if self.added_test:
            data["likelihood_ratio"] = self.added_test.rows
        return data

    def to_display_parts(self) -> list[DisplayPart]:
        groups = "".join(f", {count:,} of {name}" for name, count in self.groups.items())
        scale = (
            f", on the scale {self.settings.declared_scale}" if self.settings.declared_scale else ""
        )
        summary = f"Fitted {self.rows:,} rows{groups}{scale}: {self.settings.title}."
        parts: list[DisplayPart] = ["\n".join([*self.frame.table.notes, summary])]
        level = self.settings.level
        estimates = [*self.to_records(), *self._list_variance_components()]
        for name in self.frame.responses:
            response_rows = [row for row in estimates if row["response"] == name]
            parts.append(build_estimates_table(name, response_rows, ["term"], level))
            if tests := [row for row in self._tests if row["response"] == name]:
                parts.append(
                    build_estimates_table(f"{name}: Type III tests", tests, ["term"], level)
                )
            parts += [
                text_table
                for means in self.added_means
                for text_table in means.to_tables(name, {}, 4)
            ]
        if self.added_test:
            parts.append(self.added_test.to_table())
        return [*parts, *format_notes(self.notes)]

    @cached_property
    def _tests(self) -> list[dict[str, Any]]:
        return self.compute_term_tests()

    def _list_variance_components(self) -> list[dict[str, Any]]:
        return [
            {"response": name, **row}
            for name, fit in self.named_fits
            for row in list_variance_components(fit, self.frame.random_blocks)
        ]
