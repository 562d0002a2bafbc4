"""Bayesian matrix factorisation against SMURFF, on two threads."""

from pathlib import Path

import numpy as np

from harness import published, synthetic
from harness.process import Bn

from .heat import Heat, require, timed


def movielens(folder: Path, rank: int, sweeps: int, goal: float, model: str = "bpmf.bn") -> Heat:
    """The peer's model has no biases, whatever ours has."""
    return _heat(*published.movielens(folder), rank, sweeps, goal, model)


def million(folder: Path) -> Heat:
    """In the shape of MovieLens 1M."""
    return _heat(*synthetic.ratings(folder, 990_000, users=6040, films=3706, held=10_000), rank=32, sweeps=30, goal=6)


def _heat(train: Path, test: Path, rank: int, sweeps: int, goal: float, model: str = "bpmf.bn") -> Heat:
    import pandas as pd
    import scipy.sparse
    import smurff

    parts = [pd.read_csv(train), pd.read_csv(test)]
    users, movies = (np.unique(pd.concat(parts)[column]) for column in ("userId", "movieId"))
    # A sparse matrix would drop a rating that is exactly the offset.
    known, held = (
        scipy.sparse.coo_matrix(
            (part.rating - 3.5 + 1e-9, (np.searchsorted(users, part.userId), np.searchsorted(movies, part.movieId))),
            shape=(len(users), len(movies)),
        )
        for part in parts
    )
    half = sweeps // 2

    def peer() -> tuple[float, float]:
        session = smurff.TrainSession(num_latent=rank, burnin=half, nsamples=half, num_threads=2, seed=1, verbose=0)
        session.addTrainAndTest(known, held, smurff.FixedNoise(1.5))
        session.init()
        return timed(lambda: list(iter(session.step, None)))[0], session.getRmseAvg()

    seconds, rmse = min(peer(), peer())

    def ours(bn: Bn) -> float:
        chain = "--chains", 1, "--warmup", half, "--draws", half, "--threads", 2
        out = bn.run(model, "--data", train, "--predict", test, "--set", f"L={rank}", "--only", "mu_u", *chain)
        found = out["predictions"]["R"]["rmse"]
        require(found <= rmse + 0.01, f"test RMSE {found:.4f}, SMURFF {rmse:.4f}")
        return 1e3 * float(out["seconds"]["inference"]) / sweeps

    return Heat("ms a sweep", {"SMURFF": 1e3 * seconds / sweeps}, ours, goal)
