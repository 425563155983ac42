"""A global search: screen many candidates in one pass, refine the best, then redraw parts of the leaders and repeat."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from linchk.solvers import Array
from linchk.solvers.projection import Points, Separable, descend, project

CELLS_AT_ONCE = 2_000_000
MOST_ROUNDS = 25
LEADERS = 6
EXCHANGE_DRAWS, MOST_EXCHANGES = 600, 15


def search(
    problem: Separable,
    draw: Callable[[int], Array],
    groups: Sequence[Sequence[int]],
    starts: Array,
    random: np.random.Generator,
) -> Points:
    """The best distinct minima found. `groups` are the parameters that shape one term, which are redrawn together."""
    q = len(problem.low)
    screened, refined = min(300 * q + 100, 1_500), min(10 * q + 2, 40)
    leaders = descend(problem, project(problem, _inside(problem, starts, random)), 60, 1e-9) if len(starts) else None
    patience, idle = min(q, 8), 0
    for _ in range(MOST_ROUNDS):
        candidates = draw(screened)
        pools = [candidates]
        if leaders is not None and q > 1:
            # Screened apart, since a leader's offspring would crowd out every fresh candidate.
            pools = np.array_split(candidates, 2)
            _inherit(pools[0], leaders.theta, groups, random)
        chosen = [_screen(problem, _inside(problem, pool, random), refined // len(pools), random) for pool in pools]
        if leaders is not None and idle == 1:
            chosen.append(_exchanges(problem, leaders.theta[0], _inside(problem, draw(EXCHANGE_DRAWS), random)))
        found = _refine(problem, np.vstack(chosen), leaders)
        record = np.inf if leaders is None else leaders.rss.min()
        leaders = distinct(found if leaders is None else together(leaders, found))
        improved = leaders.rss[0] < record * (1 - 1e-5) - leaders.noise[0] or not np.isfinite(leaders.rss[0])
        idle = 0 if improved else idle + 1
        if idle >= patience or leaders.rss[0] <= leaders.noise[0] < np.inf:
            break
    assert leaders is not None
    return leaders


def together(first: Points, second: Points) -> Points:
    return Points(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))


def distinct(points: Points) -> Points:
    """One point for each of the lowest values of the RSS. Of near-equals, the earlier one stays."""
    kept: list[int] = []
    for index in np.argsort(points.rss, kind="stable"):
        if not kept or points.rss[index] > points.rss[kept[-1]] * (1 + 1e-7):
            kept.append(index)
        elif index < kept[-1]:
            kept[-1] = index
    return points[kept[:LEADERS]]


def _inherit(candidates: Array, leaders: Array, groups: Sequence[Sequence[int]], random: np.random.Generator) -> None:
    """Keep one or two groups of each fresh candidate, and take the rest from a leader."""
    count, q = candidates.shape
    masks = np.array([[j in group for j in range(q)] for group in groups])
    fresh = masks[random.integers(len(masks), size=count)]
    fresh |= masks[random.integers(len(masks), size=count)] & (random.random((count, 1)) < 0.25)
    parents = leaders[np.minimum(random.geometric(0.6, count), len(leaders)) - 1]
    np.copyto(candidates, parents, where=~fresh)


def _exchanges(problem: Separable, theta: Array, fresh: Array) -> Array:
    """Two terms of like shape may each sit on the other's feature. Give each the draw that best mimics the other."""
    own = {i: [j for column, j in problem.slopes if column == i] for i in range(problem.linear)}
    pairs = [(a, b) for a, b in itertools.combinations(own, 2) if own[a] and own[b]][:MOST_EXCHANGES]
    starts = np.tile(theta, (len(pairs), 1))
    if pairs:
        columns = problem.evaluate(np.vstack([theta, fresh]), False)
        columns -= columns.mean(axis=2, keepdims=True)
        columns = np.nan_to_num(columns / np.linalg.norm(columns, axis=2, keepdims=True), posinf=0, neginf=0)
        for start, pair in zip(starts, pairs, strict=True):
            for mimic, model in (pair, pair[::-1]):
                start[own[mimic]] = fresh[np.abs(columns[1:, mimic] @ columns[0, model]).argmax(), own[mimic]]
    return starts


def _inside(problem: Separable, theta: Array, random: np.random.Generator) -> Array:
    """Candidates beyond a bound are reflected in it, or if that is not enough, drawn between the bounds."""
    low, high = problem.low, problem.high
    theta = np.where(theta < low, 2 * low - theta, np.where(theta > high, 2 * high - theta, theta))
    return np.where((theta < low) | (theta > high), low + random.random(theta.shape) * (high - low), theta)


def _screen(problem: Separable, candidates: Array, count: int, random: np.random.Generator) -> Array:
    """The best candidates, and as many that are merely good, since the best often share one valley."""
    batch = max(1, CELLS_AT_ONCE // problem.evaluate(candidates[:1], False).size)
    rss = np.concatenate(
        [project(problem, candidates[i : i + batch], False).rss for i in range(0, len(candidates), batch)]
    )
    order = np.argsort(rss)[: max(count, np.isfinite(rss).sum() // 2)]
    rest = order[count // 2 :]
    return candidates[np.append(order[: count // 2], rest[(len(rest) * random.random(count // 2) ** 2).astype(int)])]


def _refine(problem: Separable, candidates: Array, leaders: Points | None) -> Points:
    points = descend(problem, project(problem, candidates), 10, 1e-5, damping=1e-2)
    if leaders is not None:  # there is nothing to learn from those that are sliding into a known minimum
        known = np.isclose(points.rss[:, None], leaders.rss, rtol=1e-3, atol=0) & (points.rss[:, None] >= leaders.rss)
        points.rss[known.any(axis=1)] = np.inf
    points = descend(problem, points.best(max(4, len(candidates) // 3)), 20, 1e-7)
    return descend(problem, points.best(3), 50, 1e-9, damping=1e-5)


def rattle(problem: Separable, point: Points, spread: Array, random: np.random.Generator, batch: int) -> Points:
    """Shrinking random moves, for a model with kinks or jumps, where derivatives miss the nearest corner."""
    for size in np.geomspace(0.1, 1e-7, 25):
        moves = random.normal(size=(batch, len(spread))) * (random.random((batch, len(spread))) < 1.5 / len(spread))
        tried = project(problem, np.clip(point.theta + size * spread * moves, problem.low, problem.high))
        point = together(point, descend(problem, tried.best(4), 3, 1e-12)).best(1)
    return point
