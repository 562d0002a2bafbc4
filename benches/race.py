#!/usr/bin/env python3
"""Time `bn` beside the fastest peer for each job, on the same data, one after the other.

    apt-get install jags r-cran-rjags r-cran-posterior r-cran-jsonlite
    python3 -m venv target/peers && target/peers/bin/pip install -r benches/requirements.txt
    cargo build --release && target/peers/bin/python benches/race.py bpmf regression

The exit status is 1 if an answer differs from the peer's or a ratio misses its goal.
"""

import logging
import os
import sys

# These pin OpenBLAS to a slow kernel on some machines, which would flatter bn. It reads them as it is loaded.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from harness import options
from harness.process import Failure
from heats import HEATS


def main() -> int:
    chosen = options.parse(__doc__, HEATS)
    logging.disable(logging.WARNING)
    all_met = True
    for name in chosen.names:
        heat = HEATS[name](chosen.data)
        line = f"{name}: {heat.unit}: " + ", ".join(f"{peer} {cost:.3g}" for peer, cost in heat.peers.items())
        try:
            cost = heat.ours(chosen.bn)
        except Failure as failure:
            print(f"{line}, bn failed: {failure}", flush=True)
            all_met = False
            continue
        ratio = min(heat.peers.values()) / cost
        print(f"{line}, bn {cost:.3g}: {ratio:.2f}x (goal {heat.goal:g}x)", flush=True)
        all_met &= ratio >= heat.goal
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
