"""Exit 1 if a published record is stale, or if one of a few that are run again gives other scores.

Methods are known by their hashes. Data and metrics are known by their versions, which only a rerun can check.
"""

import sys
from math import inf
from pathlib import Path

import crlbench
from crlbench._results.store import Store
from crlbench._running.plan import make_plan
from crlbench._running.request import Request

RUNS = {
    "multinode-d3": ["variance-sparsity", "icrl", "subspace"],
    "noisy-uneven": ["subspace"],
    "unseen-d10": ["subspace"],
    "hard-singlenode-d5": ["squires", "lscale", "umni"],
    "independent-d6": ["fastica"],
    "sequences-d4": [],
    "pairs-d4": [],
}
# Half of a board's last digit. Two things drift further between processors: descent in float32, and DCI's trees,
# where the last bit decides between splits that are equally good.
TOLERANCE = 5e-4
TOLERANCES = {"variance-sparsity": 5e-3, "dci_completeness": 1e-2, "dci_disentanglement": 1e-2}


def stale(store: Store) -> int:
    """The runs that `crlbench run` would not reuse. Those of outside methods are run anew every month."""
    count = 0
    for task in store.stems():
        records = [
            r for r in store.load([task]) if r.plugin and r.plugin.distribution == "crlbench" and not r.sealed
        ]
        plan = make_plan(Request(tasks=[task], methods=sorted({record.method for record in records})), store)
        assert plan.reuse
        if methods := sorted({record.method for record in records if record.key not in plan.reuse.found}):
            print(f"STALE  {task}  {', '.join(methods)}")
            count += 1
    return count


def moved(store: Store) -> int:
    count = 0
    stored = {(record.task, record.method): record.metrics for record in store.load(RUNS) if record.seed == 0}
    metrics = sorted(
        {name for scores in stored.values() for name in scores}
        & {"dci_completeness", "dci_disentanglement", "mig", "r2"}
    )
    for task, methods in RUNS.items():
        for method in ("raw", "supervised", *methods):
            found = crlbench.evaluate(method, task, metrics=metrics).metrics
            gaps = {name: abs(found.get(name, inf) - score) for name, score in stored[task, method].items()}
            beyond = [
                f"{name} by {gap:.1e}"
                for name, gap in gaps.items()
                if not gap <= max(TOLERANCES.get(key, TOLERANCE) for key in (method, name))
            ]
            count += bool(beyond)
            print(f"{'MOVED' if beyond else 'holds'}  {task}  {method}  {', '.join(beyond)}".rstrip())
    return count


if __name__ == "__main__":
    published = Store(Path(sys.argv[1]))
    if stale(published) or moved(published):
        sys.exit("Run `make leaderboards`. If the data or a metric changed, first raise its version.")
