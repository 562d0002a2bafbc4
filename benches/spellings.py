#!/usr/bin/env python3
"""Time other spellings of the race's models against the usual one.

    cargo build --release && target/peers/bin/python benches/spellings.py logistic network

It needs the packages of `requirements.txt`. A ratio is of loading, compiling and inference on one thread, as the middle
of seven turns, and is for an effective draw where the race's is. The exit status is 1 if a spelling's answer differs
from the usual one's.
"""

import sys
from pathlib import Path
from statistics import median

import numpy as np

from harness import options
from harness.process import Bn, Failure
from heats.heat import require
from heats.spellings import JOBS, Job

TURNS = 7


def _ratio(bn: Bn, job: Job, model: Path) -> float:
    """The two take turns, since a shared host changes speed from one second to the next."""

    def turn() -> float:
        outs = [bn.run(file, *job.arguments, "--threads", 1) for file in (job.usual, model)]
        gap = np.abs(np.subtract(job.answer(outs[0]), job.answer(outs[1]))).max()
        require(gap <= job.tolerance, f"the answer differs by {gap:.3g}")
        return job.cost(outs[1]) / job.cost(outs[0])

    return median(turn() for _ in range(TURNS))


def main() -> int:
    chosen = options.parse(__doc__, JOBS)
    status, model = 0, chosen.data / "spelling.bn"
    for name in chosen.names:
        job = JOBS[name](chosen.data)
        for spelling, text in job.spellings.items():
            model.write_text(text, encoding="utf-8")
            try:
                line = f"{_ratio(chosen.bn, job, model):.2f}x"
            except Failure as failure:
                line, status = f"bn failed: {failure}", 1
            print(f"{name}, {spelling}: {line}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
