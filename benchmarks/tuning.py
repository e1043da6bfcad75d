"""Fit a plan's constants on one set of graphs, and check them on another: ``python -m benchmarks.tuning``.

The cost is the geometric mean of the steps over the cells. For the converging plan, an objective that is 0.1 % higher
counts as 15 % more steps. A coordinate search tries each constant
higher and lower. It prints what it finds; the constants stand in ``lpcaenc/factorize/plans``.
"""

import argparse
import warnings

import numpy as np

from lpcaenc import LPCA, ConvergenceWarning, encode
from lpcaenc.factorize.plans import converging, margin

from .common import spanning_positions
from .throughput import GRID, cells
from .workloads import WORKLOADS, load_graphs

PLANS = {"converging": converging, "margin": margin}
PRICE_OF_EXCESS = 150
# A smaller gain is noise.
LEAST_GAIN = 0.03


def problems(plan, data_dir):
    """Return two disjoint lists of graphs with an encoding."""
    settings = cells(GRID) if plan is converging else [(name, LPCA(k)) for name in WORKLOADS for k in (6, 8, 12)]
    samples = {}
    for name, workload in WORKLOADS.items():
        graphs = load_graphs(name, data_dir, 2000)
        samples[name] = graphs[spanning_positions(graphs, 4 * workload.sample)]
    return [[(samples[name][half::2], encoding) for name, encoding in settings] for half in range(2)]


def outcome(plan, tuning, problems):
    plan.TUNED = tuning
    stats = [encode(graphs, encoding, device="cpu").stats for graphs, encoding in problems]
    return np.array([[one["steps"].mean(), np.log(one["objective"]).mean()] for one in stats]).T


def cost(plan, steps, log_objectives):
    return np.log(steps).mean() + (PRICE_OF_EXCESS * log_objectives.mean() if plan is converging else 0)


def neighbours(name, value):
    for factor in (1.4, 1 / 1.4):
        yield 1 - (1 - value) * factor if "beta" in name else type(value)(value * factor + 0.5 * isinstance(value, int))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="where the datasets are; without it, generated stand-ins are used")
    parser.add_argument("--plan", choices=PLANS, default="converging")
    parser.add_argument("--only", nargs="+", help="the constants to try; default: all")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    plan = PLANS[options.plan]
    (fitting, checking), present = problems(plan, options.data_dir), plan.TUNED
    best, least = present, cost(plan, *outcome(plan, present, fitting))
    for name in options.only or present._fields:
        for value in neighbours(name, getattr(best, name)):
            found = cost(plan, *outcome(plan, tried := best._replace(**{name: value}), fitting))
            print(f"{name} = {value:.3g}: {100 * (found - least):+.1f} %")
            if found < least - LEAST_GAIN:
                best, least = tried, found
    before, after = (cost(plan, *outcome(plan, tuning, checking)) for tuning in (present, best))
    print(f"{best}\nOn the other graphs, the cost changes by {100 * (after - before):+.1f} %.")


if __name__ == "__main__":
    main()
