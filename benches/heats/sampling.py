"""Markov chains against JAGS and nutpie."""

from functools import partial
from pathlib import Path

import numpy as np

from harness import published, synthetic

from .heat import Heat, write_json
from .samplers import UNIT, Chain


def full_matrix(folder: Path) -> Heat:
    ratings, chain = np.random.default_rng(1).uniform(0, 10, (20, 30)), Chain(["cell"], 500, 5000)
    constants = {"I": 20, "J": 30, "zero": np.zeros(5), "eye": np.eye(5)}
    file = write_json(folder / "full-matrix.json", {"R": ratings, **constants})
    peers = {"JAGS": chain.jags("full-matrix.bug", file)}
    return Heat(UNIT, peers, partial(chain.ours, "full-matrix.bn", file, None), goal=100)


def radon(folder: Path) -> Heat:
    import pymc as pm

    data = published.radon()
    file, chain = write_json(folder / "radon.json", data), Chain(["mu", "b", "sigma_a", "sigma"], 1000, 10_000)
    with pm.Model() as model:
        mu, b = pm.Normal("mu", 0, 10), pm.Normal("b", 0, 10)
        a = mu + pm.HalfNormal("sigma_a", 1) * pm.Normal("raw", shape=85)
        mean = a[data["home"] - 1] + b * data["x"].to_numpy()
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=data["y"])
    cost, posterior = chain.nutpie(model)
    peers = {"nutpie": cost, "JAGS": chain.jags("radon.bug", file, "glm")}
    return Heat(UNIT, peers, partial(chain.ours, "radon.bn", file, posterior), goal=20)


def crossed(folder: Path) -> Heat:
    import pymc as pm

    data = published.lectures()
    file, chain = write_json(folder / "crossed.json", data), Chain(["mu", "tau_s", "tau_d", "tau"], 300, 1000)
    with pm.Model() as model:
        sd = {name: pm.Gamma(name, 1, 0.1) ** -0.5 for name in chain.names[1:]}
        a, b = pm.Normal("a", 0, sd["tau_s"], shape=2972), pm.Normal("b", 0, sd["tau_d"], shape=1128)
        pm.Normal("y", pm.Normal("mu", 0, 10) + a[data["s"] - 1] + b[data["d"] - 1], sd["tau"], observed=data["y"])
    cost, posterior = chain.nutpie(model)
    return Heat(UNIT, {"nutpie": cost}, partial(chain.ours, "crossed.bn", file, posterior), goal=50)


def logistic(folder: Path) -> Heat:
    import pymc as pm

    features, labels = synthetic.two_classes()
    file, chain = write_json(folder / "logistic.json", {"X": features, "y": labels}), Chain(["w"], 500, 2000)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=features @ pm.Normal("w", 0, 2.5, shape=25), observed=labels)
    cost, posterior = chain.nutpie(model)
    return Heat(UNIT, {"nutpie": cost}, partial(chain.ours, "logistic.bn", file, posterior), goal=3)
