"""Random curve-fitting problems with known parameters, at random scales and origins. NumPy computes the truth."""

import numpy as np

exp, sin, cos, log, sqrt, pi = np.exp, np.sin, np.cos, np.log, np.sqrt, np.pi


def shapes(r, x, k):
    """Terms as (formula, values) of about unit size. `k` numbers their parameters."""
    low, span = x.min(), np.ptp(x)
    place, width = low + span * r.uniform(0.15, 0.85), span * r.uniform(0.03, 0.15)
    turns, phase = r.uniform(1, len(x) / 8), r.uniform(-3, 3)
    w, n = 2 * pi * turns / span, r.uniform(0.6, 3)
    anywhere = [
        (f"exp(-(x - m{k})^2/(2*s{k}^2))", exp(-((x - place) ** 2) / (2 * width**2))),
        (f"1/(1 + ((x - m{k})/s{k})^2)", 1 / (1 + ((x - place) / width) ** 2)),
        (f"1/(1 + exp(-k{k}*(x - m{k})))", 1 / (1 + exp(-(x - place) / (width / 2)))),
        (f"1/(1 + exp(p{k} + q{k}*x))", 1 / (1 + exp((x - place) / (width / 2)))),
        (f"tanh((x - m{k})/s{k})", np.tanh((x - place) / width)),
        (f"sin(w{k}*x + p{k})", sin(w * x + phase)),
        (f"cos(2*pi*(x - m{k})/P{k})", cos(w * x + phase)),
        (f"max(0, x - m{k})", np.maximum(0, x - place) / span * 3),
        (f"abs(x - m{k})", np.abs(x - place) / span * 3),
        (f"(x > m{k})", 1.0 * (x > place)),
        (f"exp(-exp(-k{k}*(x - m{k})))", exp(-exp(-(x - place) / width))),
    ]
    if low > span:
        return anywhere
    rate, half = r.uniform(2, 12) / span, span * r.uniform(0.08, 0.4)
    return [
        *anywhere,
        (f"exp(-k{k}*x)", exp(-rate * x)),
        (f"(1 - exp(-x/tau{k}))", 1 - exp(-rate * x)),
        (f"x/(K{k} + x)", x / (half + x)),
        (f"x^n{k}/(K{k}^n{k} + x^n{k})", x ** (n + 1) / (half ** (n + 1) + x ** (n + 1))),
        (f"x^n{k}", (x / x.max()) ** (n + 1)),
        (f"exp(-(x/s{k})^n{k})", exp(-((x / half) ** n))),
        (f"log(x + c{k})", log(x + half / 4) - log(span)),
        (f"exp(-k{k}*x)*cos(w{k}*x + p{k})", exp(-rate * x / 3) * cos(w * x + phase)),
        (f"x/(1 + p{k}*x + q{k}*x^2)", 3 * x / half / (1 + x / half + (x / half) ** 2)),
    ]


def problem(seed, most_terms=2):
    """A formula, its data, and the RSS at the true parameters."""
    r = np.random.default_rng(seed)
    size = int(r.choice([50, 120, 400]))
    grid = np.linspace(0, 1, size) if r.random() < 0.5 else r.random(size)
    x = (grid + r.choice([0, 0, 0, 30, 1e4])) * 10 ** r.uniform(-7, 7)
    texts, truth = ["b0"], np.full(size, r.normal())
    for k in range(1, r.integers(1, most_terms + 1) + 1):
        options = shapes(r, x, k)
        text, values = options[r.integers(len(options))]
        texts.append(f"b{k}*{text}")
        truth += r.choice([-1, 1]) * r.uniform(0.5, 2) * values
    noise = r.normal(0, 10 ** r.uniform(-3, -1.5), size)
    unit = 10 ** r.uniform(-10, 10)
    return "y = " + " + ".join(texts), {"x": x, "y": (truth + noise) * unit}, np.sum((noise * unit) ** 2)
