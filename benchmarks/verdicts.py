"""The time for a full verdict beside that for SymPy's yes or no: python benchmarks/verdicts.py CASES

CASES is a folder with verdicts.jsonl, each line of which has a `formula`, its `parameters` and its `variables`.
"""

import itertools
import json
import re
import signal
import statistics
import sys
import time
from pathlib import Path

import sympy as sp

import linchk

MOST_SECONDS = 10


def by_sympy(case):
    """Only for trusted cases: sympify runs its text."""
    names = {name: f"s_{i}" for i, name in enumerate([*case["parameters"], *case["variables"]])}
    right = re.sub(r"`([^`]+)`|[^\W\d]\w*", lambda m: names.get(m[1] or m[0], m[0]), case["formula"].split("=", 1)[1])
    model = sp.sympify(right)
    pairs = itertools.combinations_with_replacement([sp.Symbol(names[p]) for p in case["parameters"]], 2)
    return all(sp.simplify(sp.diff(model, *pair)) == 0 for pair in pairs)


def by_linchk(case):
    return linchk.analyze(case["formula"], parameters=case["parameters"]).verdict


def seconds(answer, case):
    sp.core.cache.clear_cache()
    start = time.perf_counter()
    signal.alarm(MOST_SECONDS)
    try:
        answer(case)
    except KeyboardInterrupt:
        if time.perf_counter() - start < MOST_SECONDS:
            raise
    signal.alarm(0)
    return time.perf_counter() - start


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    cases = list(map(json.loads, Path(sys.argv[1], "verdicts.jsonl").read_text(encoding="utf-8").splitlines()))
    times = [(seconds(by_linchk, case), seconds(by_sympy, case)) for case in cases]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"{len(cases)} formulas; medians: linchk {ours:.4f} s, SymPy {theirs:.4f} s; ratio {ours / theirs:.2f}")
