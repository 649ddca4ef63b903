"""The score, CPU time and peak memory of single fits, in this process and on seeds that no board uses.

OMP_NUM_THREADS=1 python benchmarks/neural_scores.py two-stage mlp-narrow-d5 balls-d4 --seeds 101 102
"""

import argparse
import resource
import time
import tomllib

import numpy as np
from measuring import BARE, reference_seconds

import crlbench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="the value is TOML")
    options = parser.parse_args()
    pairs = (setting.split("=", 1) for setting in options.set)
    overrides = {key: tomllib.loads(f"value = {value}")["value"] for key, value in pairs}
    method = crlbench.get_method(options.method)
    for module in method.about.preload:
        __import__(module)
    bare = reference_seconds(BARE)
    for seed in options.seeds:
        for task in options.tasks:
            dataset = crlbench.make_dataset(task, seed, overrides)
            start = time.process_time()
            encoder = method.fit(dataset.train, np.random.default_rng(seed))
            seconds = time.process_time() - start
            scored = slice(
                1 if isinstance(dataset.test, crlbench.Views) else None
            )  # The encoder is for view 0.
            estimates = np.concatenate([encoder(rows) for rows in list(dataset.test)[scored]])
            score = crlbench.mcc(np.concatenate(list(dataset.test_latents)[scored]), estimates)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"{options.method} {task} seed {seed}: mcc {score:.3f}, {seconds:.0f} s, "
                f"{seconds / bare:.1f} times the bare script, {peak:.1f} GB so far",
                flush=True,
            )


if __name__ == "__main__":
    main()
