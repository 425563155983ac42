"""Least-squares fits: the route for each verdict, inference, prediction, comparison and saving."""

from linchk.fitting.comparing import Comparison, compare
from linchk.fitting.fitter import fit
from linchk.fitting.output import Fit, load

__all__ = ["Comparison", "Fit", "compare", "fit", "load"]
