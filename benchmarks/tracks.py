"""Time each track of core-2 for a method that fits at once, and then its table, against the bare script."""

import argparse
import tempfile
from pathlib import Path

from measuring import BARE, CRLBENCH, reference_seconds, seconds

from crlbench._tasks.core import TRACKS

PLUGIN = """
import numpy as np
import crlbench

class First:
    about = crlbench.About(takes=(crlbench.Environments, crlbench.Sequences, crlbench.Views))

    def fit(self, data, rng):
        return lambda rows: np.asarray(rows)[:, : data.latent_dim]

@crlbench.hookimpl
def crlbench_methods():
    return {"first": First}
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", nargs="*", default=[track.name for track in TRACKS])
    tracks, bare = parser.parse_args().tracks, reference_seconds(BARE)
    print(f"the bare script: {bare:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        (plugin := Path(folder, "first.py")).write_text(PLUGIN, encoding="utf-8")
        for track in tracks:
            options = ["--suite", track, "--out", Path(folder, track)]
            run = seconds([*CRLBENCH, "run", *options, "--plugin", plugin, "--method", "first"])
            table = seconds([*CRLBENCH, "compare", *options, "--format", "latex"])
            print(
                f"{track}: {run:.0f} s, {run / bare:.1f} times the bare script; its table {table:.1f} s",
                flush=True,
            )
