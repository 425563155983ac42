"""Joins a formula to a table, and evaluates expressions on its blocks."""

from linchk.design.matrix import DesignMatrix, design_matrix

__all__ = ["DesignMatrix", "design_matrix"]
