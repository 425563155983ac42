"""Linear least squares with bounds on the coefficients."""

from dataclasses import replace

import numpy as np

from linchk.solvers import Array
from linchk.solvers.linear import Solution, System, factor, solve_linear
from linchk.solvers.triangular import lengths


def solve_bounded(system: System, low: Array, high: Array) -> Solution:
    from scipy.optimize import lsq_linear

    free = solve_linear(system)
    if ((low <= free.values) & (free.values <= high)).all():
        return free
    upper = factor(system)
    scale = lengths(upper)
    units = scale[:-1] / scale[-1]
    found = lsq_linear(
        upper[:, :-1] / scale[:-1],
        upper[:, -1] / scale[-1],
        (low * units, high * units),
        "bvls",
        tol=1e-15,
        max_iter=100 * len(low),
    )
    values = np.select([found.active_mask < 0, found.active_mask > 0], [low, high], found.x / units)
    return replace(
        free, values=values, rss=float(2 * found.cost * scale[-1] ** 2), method="bounded-variable least squares"
    )
