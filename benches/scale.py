#!/usr/bin/env python3
"""Measure how the time and memory of `bn` grow, as whole processes on synthetic data.

    cargo build --release && python3 benches/scale.py growth threads

It needs NumPy and GNU time. The `memory` jobs write 3 GB of CSV files the first time, and take up to 8 GB to run.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

from harness import options, synthetic
from harness.process import Bn, Failure, Usage

FULL_RATINGS = 10**8
RANK = "--set", "L=32"


def bpmf_memory(model: str, bn: Bn, folder: Path, chains: int = 1, predicts: bool = False, only: bool = True) -> str:
    train, test = _ratings(folder, FULL_RATINGS)
    extra = [*(("--predict", test) if predicts else ()), *(("--only", "mu_u") if only else ())]
    chain = "--chains", chains, "--warmup", 1, "--draws", 4 if not only else 2, "--threads", 2
    usage = bn.measure(model, "--data", train, *RANK, *chain, *extra)
    return f"{FULL_RATINGS:,} ratings: {_shown(usage)}, {usage.peak_bytes / FULL_RATINGS:.1f} bytes a rating"


def regression_memory(bn: Bn, folder: Path) -> str:
    rows = 50_000_000
    usage = bn.measure("rbf.bn", "--data", synthetic.curve(folder, rows), "--threads", 2)
    return f"{rows:,} rows: {_shown(usage)}, {usage.peak_bytes / (16 * rows):.2f} times its two columns"


def bpmf_growth(bn: Bn, folder: Path) -> str:
    """Long runs in turn, since the loading of the larger file varies by as much as several of its sweeps."""
    sizes = 10**6, 10**7
    turns = [[_sweep(bn, folder, rows, chains=1, threads=2, tries=1, work=4e8) for rows in sizes] for _ in range(4)]
    small, large = (fmean(times) for times in zip(*turns, strict=True))
    return f"a sweep: 1,000,000 ratings {1e3 * small:.0f} ms, 10,000,000 {1e3 * large:.0f} ms: {large / small:.1f}x"


def series_growth(model: str, data: Callable[[Path, int], Path], bn: Bn, folder: Path) -> str:
    """Every marginal is worked out, and the summary prints a few."""
    small, large = (_fastest(bn, model, "--data", data(folder, steps), "--threads", 2) for steps in (10**5, 10**6))
    return f"100,000 steps {_shown(small)}; 1,000,000 {_shown(large)}: {large.seconds / small.seconds:.1f}x"


def statements_growth(bn: Bn, folder: Path) -> str:
    small, large = (_fastest(bn, synthetic.written_walk(folder, steps), "--threads", 2) for steps in (10**3, 10**4))
    return f"1,000 statements {_shown(small)}; 10,000 {_shown(large)}: {large.seconds / small.seconds:.1f}x"


def crossed_growth(bn: Bn, folder: Path, sizes: tuple[tuple[int, int], ...]) -> str:
    """Each of the two sizes is its rows and its levels a side. They take turns, as the threads below do."""

    def milliseconds(rows: int, levels: int) -> float:
        chain = "--chains", 1, "--threads", 1, "--warmup", 100, "--draws", 1000
        data = synthetic.crossed(folder, rows, levels)
        usage = bn.measure("crossed.bn", "--data", data, "--only", "mu,tau_s,tau_d,tau", *chain, "--json")
        ess: float = min(element["ess_bulk"] for element in json.loads(usage.output)["variables"].values())
        return 1e3 * usage.seconds / ess

    turns = [[milliseconds(*size) for size in sizes] for _ in range(3)]
    small, large = (fmean(times) for times in zip(*turns, strict=True))
    first, second = (f"{rows:,} rows and {levels:,} levels a side" for rows, levels in sizes)
    return f"an effective draw: {first} {small:.3g} ms, {second} {large:.3g} ms: {large / small:.1f}x"


def threads(bn: Bn, folder: Path, chains: int) -> str:
    """The means of many turns each, since a shared host changes speed from one second to the next."""
    turns = [[_sweep(bn, folder, 10**6, chains, count, tries=1) for count in (1, 2)] for _ in range(30)]
    one, two = (1e3 * fmean(times) for times in zip(*turns, strict=True))
    return f"a sweep of 1,000,000 ratings: one thread {one:.0f} ms, two {two:.0f} ms: {one / two:.2f}x"


def spellings(bn: Bn, folder: Path) -> str:
    models = "bpmf.bn", "bpmf-long.bn", "bpmf-biases.bn"
    times = (f"{model} {1e3 * _sweep(bn, folder, 10**6, chains=1, threads=2, model=model):.0f} ms" for model in models)
    return f"a sweep of 1,000,000 ratings: {', '.join(times)}"


JOBS: dict[str, Callable[[Bn, Path], str]] = {
    "memory-bpmf": partial(bpmf_memory, "bpmf.bn"),
    "memory-bpmf-chains": partial(bpmf_memory, "bpmf.bn", chains=4),
    "memory-bpmf-predict": partial(bpmf_memory, "bpmf.bn", predicts=True),
    "memory-bpmf-report": partial(bpmf_memory, "bpmf.bn", only=False),
    "memory-bpmf-biases": partial(bpmf_memory, "bpmf-biases.bn"),
    "memory-bpmf-long": partial(bpmf_memory, "bpmf-long.bn"),
    "memory-regression": regression_memory,
    "growth-bpmf": bpmf_growth,
    "growth-local-level": partial(series_growth, "local-level.bn", synthetic.random_walk),
    "growth-hmm": partial(series_growth, "hmm.bn", synthetic.hidden_chain),
    "growth-statements": statements_growth,
    "growth-crossed-levels": partial(crossed_growth, sizes=((10**5, 10**4), (10**6, 10**5))),
    "growth-crossed-rows": partial(crossed_growth, sizes=((10**6, 10**5), (10**7, 10**5))),
    "threads-one-chain": partial(threads, chains=1),
    "threads-four-chains": partial(threads, chains=4),
    "spellings": spellings,
}


def _ratings(folder: Path, rows: int) -> tuple[Path, Path]:
    """At full size there are 480,000 users and 18,000 films. A user has as many ratings at any size."""
    share = rows / FULL_RATINGS
    return synthetic.ratings(folder, rows, round(480_000 * share), round(18_000 * share**0.5), held=rows // 100)


def _sweep(
    bn: Bn,
    folder: Path,
    rows: int,
    chains: int,
    threads: int,
    model: str = "bpmf.bn",
    tries: int = 3,
    work: float = 4e7,
) -> float:
    """The seconds for one sweep of one chain, from two runs of which the longer sweeps `work` more ratings."""
    common = "--data", _ratings(folder, rows)[0], *RANK, "--only", "mu_u", "--chains", chains, "--threads", threads
    further = round(work / (rows * chains))
    short, long = (
        _fastest(bn, model, *common, "--draws", 1, "--warmup", warmup, tries=tries) for warmup in (0, further)
    )
    return (long.seconds - short.seconds) / (further * chains)


def _fastest(bn: Bn, model: str | Path, *arguments: object, tries: int = 3) -> Usage:
    return min((bn.measure(model, *arguments) for _ in range(tries)), key=lambda usage: usage.seconds)


def _shown(usage: Usage) -> str:
    return f"{usage.seconds:.3g} s, {usage.peak_bytes / 2**20:,.0f} MiB"


def main() -> int:
    chosen = options.parse(__doc__, JOBS)
    status = 0
    for name in chosen.names:
        try:
            line = JOBS[name](chosen.bn, chosen.data)
        except Failure as failure:
            line, status = f"bn failed: {failure}", 1
        print(f"{name}: {line}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
