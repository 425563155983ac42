"""Underfitting and overfitting: polynomials of rising degree, on 25 simulated points of a sine wave."""

import numpy as np

import linchk

random = np.random.default_rng(3)
x = random.uniform(0, 1, 25)
data = {"x": x, "y": np.sin(2 * np.pi * x) + random.normal(0, 0.25, 25)}

comparison = linchk.compare([f"y = sum(b_k*x^k, k=0..{degree})" for degree in range(1, 10)], data)
print(comparison)
comparison.plot("polynomials.png")
