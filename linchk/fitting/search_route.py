"""A model with no usable linear form: search, polish, and make sure that what was found is a minimum."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from linchk.analysis import LinearForm
from linchk.analysis.linearity import split_linear
from linchk.data import Array
from linchk.design.program import derivative
from linchk.errors import FitError
from linchk.fitting.landscape import Landscape, finite_slopes
from linchk.fitting.linear_route import bounds_of, way_back
from linchk.fitting.observations import Columns, Observations, Piece
from linchk.fitting.options import Constraints
from linchk.fitting.preferring import preferred
from linchk.fitting.reduction import reductions
from linchk.fitting.target import Estimate, Target
from linchk.formula.functions import KINKED
from linchk.solvers.projection import Points, descend, is_stationary, polish, project
from linchk.solvers.search import distinct, rattle, search
from linchk.solvers.triangular import Rank, inverse_root, lengths, merge, rank_of, triangle

JACOBIAN_TOLERANCE = 1e-11
MOST_SEARCHED = 60
Start = dict[str, float]


def search_route(
    observations: Observations, target: Target, limits: Constraints, seed: int, local: bool = False
) -> Estimate:
    """`local` only descends from the given start, which is enough to refit on most of the same rows."""
    observations.inspect(finite=[target.left])
    observations = observations if local else observations.stratified()
    starts = [limits.start, *([] if local else _linearised_starts(observations.sample, target))]
    pinned: frozenset[sp.Symbol] = frozenset()
    while True:
        failure = None
        for reduction in reductions(target.right, target.parameters, pinned):
            if len(reduction.searched) > MOST_SEARCHED:
                raise FitError(
                    f"Over {MOST_SEARCHED} parameters enter nonlinearly.", "Fix some of them, or simplify the model."
                )
            try:
                estimate = _Attempt(Landscape(observations, target.left, reduction, limits, seed), target, limits).run(
                    starts, local
                )
                break
            except FitError as error:
                failure = error
        else:
            bounded = {p for p in target.parameters if p.name in limits.bounds}
            if bounded <= pinned:
                raise failure  # type: ignore[misc]
            pinned |= bounded
            continue
        # A linear solve knows no bounds, so a parameter that breaks one joins those that are searched for.
        low, high = bounds_of(target.parameters, limits)
        inside = np.clip(estimate.values, low, high)
        if (inside == estimate.values).all():
            return estimate
        pinned |= {p for p, a, b in zip(target.parameters, inside, estimate.values, strict=True) if a != b}
        starts.append({p.name: value for p, value in zip(target.parameters, inside, strict=True)})


def _linearised_starts(sample: Piece, target: Target) -> Iterator[Start]:
    """From the linear form, and from a ratio multiplied by its denominator. Rows where they fail are skipped."""
    names = [p.name for p in target.parameters]
    form: LinearForm | None = target.linearized.form if target.linearized else target.form
    if form:
        yield dict(zip(names, way_back(form, _rough_fit(sample, form.basis, form.response - form.offset)), strict=True))
    if len(sp.Add.make_args(target.right)) == 1:
        top, bottom = sp.fraction(target.right)
        if split := split_linear(top - target.left * bottom, set(target.parameters)):
            basis = [split.get(p, sp.S.Zero) for p in target.parameters]
            yield dict(zip(names, _rough_fit(sample, basis, -split.get(sp.S.One, sp.S.Zero)), strict=True))


def _rough_fit(sample: Piece, basis: Sequence[sp.Expr], response: sp.Expr) -> Array:
    columns = np.column_stack([sample.value(expr) for expr in (*basis, response)])
    columns = columns[np.isfinite(columns).all(1)]
    scale = lengths(columns[:, :-1])
    return np.asarray(np.linalg.lstsq(columns[:, :-1] / scale, columns[:, -1], rcond=None)[0] / scale)


class _Attempt:
    def __init__(self, landscape: Landscape, target: Target, limits: Constraints) -> None:
        self.land, self.target, self.limits = landscape, target, limits
        self.searched = landscape.reduction.searched
        self.kinked = any(kink.has(*self.searched) for kink in target.right.atoms(*KINKED))

    def run(self, starts: Sequence[Start], local: bool) -> Estimate:
        land = self.land
        if not self.searched:
            return self._settle(project(land.whole, np.empty((1, 0))), "")
        complete = [
            [start[p.name] for p in self.searched] for start in starts if all(p.name in start for p in self.searched)
        ]
        seeds = np.array([theta for theta in complete if np.isfinite(theta).all()]).reshape(-1, len(self.searched))
        leaders = (
            project(land.sampled, seeds)
            if local
            else search(land.thinned, land.draw, land.reduction.groups, seeds, land.random)
        )
        if local or land.thinned is not land.sampled:
            close = leaders[leaders.rss <= 2 * leaders.rss[0]]
            leaders = distinct(descend(land.sampled, project(land.sampled, close.theta), 50, 1e-9, damping=1e-6))
        if not np.isfinite(leaders.rss[0]):
            roles = set(self.target.parameters)
            parts = [part for part in sp.preorder_traversal(self.target.right) if part.free_symbols.isdisjoint(roles)]
            land.observations.inspect(finite=parts)
            raise FitError(
                "No parameter values were found at which the formula has a value in every row.",
                "Check its logs and roots against the data, or give a start.",
            )

        # Where the lowest RSS is only approached, a finite minimum that the data cannot tell from it will do.
        failure: FitError | None = None
        slack = 1 + 4 / max(1, land.observations.sample.size - len(self.target.parameters))
        for index in np.flatnonzero(leaders.rss <= slack * leaders.rss[0]):
            try:
                estimate = self._settle(leaders[index : index + 1], self._route(len(seeds) > 0))
            except FitError as error:
                failure = failure or error
                continue
            note = (
                [f"This is the best finite minimum. The RSS falls slightly lower as follows. {failure.message}"]
                if failure
                else []
            )
            return replace(estimate, notes=[*estimate.notes, *note])
        assert failure
        raise failure

    def _route(self, seeded: bool) -> str:
        def listed(symbols: Sequence[sp.Symbol]) -> str:
            return ", ".join(p.name for p in symbols) if len(symbols) <= 8 else f"{len(symbols)} parameters"

        solved = [p for p in self.target.parameters if p not in self.searched]
        origin = "the given start" if self.limits.start else "a linearised start"
        route = f"{origin} and a search" if seeded else "a global search"
        return f"{route} over {listed(self.searched)}" + f", with {listed(solved)} by variable projection" * bool(
            solved
        )

    def _settle(self, point: Points, route: str) -> Estimate:
        land, notes = self.land, []
        if self.searched:
            spread = np.diff(np.nanpercentile(land.draw(200), [25, 75], axis=0), axis=0)[0]
            if self.kinked:
                point = rattle(land.sampled, point, spread, land.random, 40)
            point = polish(land.sampled, point, 1e-12 if land.is_sampled else 1e-24)
            if not (self.kinked or is_stationary(land.sampled, point)):
                point = self._at_zero(point)
            point = preferred(
                land.sampled, point, land.reduction, land.observations.sample, land.named, self.limits.start
            )
            if land.is_sampled:
                point = polish(land.whole, project(land.whole, point.theta), 1e-8 / land.observations.count)
                point = (
                    rattle(land.whole, point, spread / 100, land.random, 4)
                    if self.kinked and not is_stationary(land.whole, point)
                    else point
                )
        named = land.named(point)
        values = np.array([named[p.name] for p in self.target.parameters])
        if not (np.isfinite(point.rss[0]) and np.isfinite(values).all()):
            raise FitError("The search ended where the formula has no value in some rows.", "Give bounds or a start.")
        jacobian = self._jacobian(values, whole=True)
        rank = rank_of(jacobian, JACOBIAN_TOLERANCE)
        stationary = not self.searched or is_stationary(land.whole, point)
        if self.searched and not (
            stationary and (rank.condition < 1e7 or not self._cancels(point)) and self._is_typical(rank)
        ):
            self._refuse_runaway(point, values, jacobian)
            if not self.kinked:
                self._require_no_better_neighbour(point, spread)
                notes.append(
                    "The minimum lies at an edge of what the model can express, so standard errors are unreliable."
                )
        route = route or "one linear solve, mapped back to the parameters"
        return Estimate(
            values,
            float(point.rss[0]),
            inverse_root(jacobian, rank),
            rank.null,
            rank.null.any(axis=1),
            len(rank.kept),
            route,
            notes,
            at_edge=bool(notes) & (values == 0) & ~jacobian.any(axis=0),
        )

    def _at_zero(self, point: Points) -> Points:
        """A parameter that enters squared only creeps towards a minimum at zero, and holds the others back."""
        for j in range(len(self.searched)):
            if (moved := self._holding(point, j, 0.0)).rss[0] <= point.rss[0] + point.noise[0]:
                point = moved
        return point

    def _holding(self, point: Points, j: int, value: float) -> Points:
        """The nearby minimum with one parameter held at a value. Its RSS is infinite if that breaks a bound."""
        problem, held = self.land.sampled, np.arange(len(self.searched)) == j
        pinned = replace(problem, low=np.where(held, value, problem.low), high=np.where(held, value, problem.high))
        start = np.where(held, value if problem.low[j] <= value <= problem.high[j] else np.nan, point.theta)
        return descend(pinned, project(pinned, start), 40, 1e-12)

    def _jacobian(self, values: Array, whole: bool) -> Array:
        parameters = self.target.parameters
        slopes = [derivative(self.target.right, p) for p in parameters]
        system = Columns(self.land.observations, slopes, dict(zip(parameters, values, strict=True)))
        return (
            system.reduce(lambda columns: triangle(finite_slopes(columns)), merge)
            if whole
            else finite_slopes(system.sample()).T
        )

    def _is_typical(self, rank: Rank) -> bool:
        """Whether any loss of rank belongs to the model and the data, and not to this point."""
        if not rank.null.size:
            return True
        others = project(self.land.sampled, self.land.draw(40), False).best(8)
        for index in np.flatnonzero(np.isfinite(others.rss)):
            named = self.land.named(others[index : index + 1])
            jacobian = self._jacobian(np.array([named[p.name] for p in self.target.parameters]), whole=False)
            if len(rank_of(jacobian, 1e3 * JACOBIAN_TOLERANCE).kept) > len(rank.kept):
                return False
        return True

    def _cancels(self, point: Points) -> bool:
        """Whether the terms are far larger than the response that they sum to."""
        response = self.land.observations.moments(self.target.left)
        return bool(point.size[0] > 1e7 * (response.squares + response.weight * response.mean**2))

    def _refuse_runaway(self, point: Points, values: Array, jacobian: Array) -> None:
        problem, theta = self.land.sampled, point.theta[0]
        here = project(problem, point.theta)
        typical = np.nanmedian(np.abs(self.land.draw(200)), axis=0)

        def no_worse(j: int, value: float) -> bool:
            return bool(self._holding(here, j, value).rss[0] <= here.rss[0] * (1 + 1e-7) + here.noise[0])

        running = [
            p.name
            for j, p in enumerate(self.searched)
            if no_worse(j, theta[j] + np.copysign(max(abs(theta[j]) / 2, typical[j]), theta[j]))
            and not (no_worse(j, typical[j]) and no_worse(j, -typical[j]))
            and not self.kinked
        ]
        if not running and self._cancels(point):
            effect = np.abs(values) * lengths(jacobian)
            solved = {p.name: e for p, e in zip(self.target.parameters, effect, strict=True) if p not in self.searched}
            running = [name for name, e in solved.items() if e > 0.01 * max(solved.values())]
        extreme = np.abs(point.coefficients[point.coefficients != 0])
        if not running and ((extreme > 1e250) | (extreme < 1e-250)).any():
            hint = "Measure the variable from a nearer origin, as in exp(b*(t - 2020)), or bound the parameters."
            raise FitError("The best fit needs a parameter beyond the range of floating point.", hint)
        if running:
            verb = "runs" if len(running) == 1 else "run"
            cause = f"{' and '.join(running)} {verb} off without bound: these data favour a limit of the model."
            raise FitError(cause, "Use a simpler model, or set bounds or a fixed value.")

    def _require_no_better_neighbour(self, point: Points, spread: Array) -> None:
        """A point with no better neighbour, though its gradient or rank says otherwise."""
        here = project(self.land.sampled, point.theta)
        nearby = descend(self.land.sampled, rattle(self.land.sampled, here, spread, self.land.random, 10), 100, 1e-12)
        if not self.land.is_sampled and nearby.rss[0] < here.rss[0] * (1 - 1e-7) - here.noise[0]:
            moving = self.searched[int(np.argmax(np.abs(nearby.theta - here.theta)[0] / spread))]
            raise FitError(
                f"The fit did not converge: {moving} is still drifting.",
                "Use a simpler model, or set bounds or a fixed value.",
            )
