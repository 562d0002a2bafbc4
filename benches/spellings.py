#!/usr/bin/env python3
"""Time other spellings of the race's models against the usual one.

    cargo build --release && target/peers/bin/python benches/spellings.py logistic network

It needs the packages of `requirements.txt`. A ratio is of loading, compiling and inference on one thread, as the middle
of seven turns. The exit status is 1 if a spelling's answer differs from the usual one's.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from harness import networks, options, published, synthetic
from harness.process import MODELS, Bn, Failure
from heats.heat import require, write_json

TURNS = 7


@dataclass
class Job:
    usual: Path
    # The text of each other model, by name.
    spellings: dict[str, str]
    arguments: tuple[object, ...]
    # The numbers in a run's JSON on which all must agree, and how closely.
    answer: Callable[[Any], list[float]]
    tolerance: float


def factorisation(folder: Path) -> Job:
    """The biases make another model, whose error on the held ratings is a little different."""
    train, test = published.movielens(folder)
    usual = MODELS / "bpmf.bn"
    offsets = {
        "MvNormal(mu_u,": "MvNormal(0,",
        "MvNormal(mu_v,": "MvNormal(0,",
        "dot(U[user], V[movie])": "dot(mu_u + U[user], mu_v + V[movie])",
    }
    biases = MODELS / "bpmf-biases.bn"
    scales = {
        "const offset = 3.5": "offset ~ Normal(3.5, sd = 1)\nsd_a ~ HalfNormal(1)\nsd_b ~ HalfNormal(1)",
        "a[user] ~ Normal(0, sd = 1)": "a[user] ~ Normal(0, sd = sd_a)",
        "b[movie] ~ Normal(0, sd = 1)": "b[movie] ~ Normal(0, sd = sd_b)",
    }
    spellings = {
        "long form": (MODELS / "bpmf-long.bn").read_text(),
        "biases": biases.read_text(),
        "biases, their scales and an intercept": _edited(biases, scales),
        "means inside the product": _edited(usual, offsets),
    }
    arguments = "--data", train, "--predict", test, "--only", "mu_u", "--chains", 1, "--warmup", 100, "--draws", 100
    return Job(usual, spellings, arguments, lambda out: [out["predictions"]["R"]["rmse"]], tolerance=0.01)


def logistic(folder: Path) -> Job:
    features, labels = synthetic.two_classes()
    file = write_json(folder / "two-classes.json", {"X": features, "y": labels, "side": labels + 1})
    usual = MODELS / "logistic.bn"
    likelihoods = {
        "score": "data y[n]\nscore y[n] * eta[n] - softplus(eta[n])",
        "logits": "observe side[n]: {low, high} ~ Categorical(logits = [0, eta[n]])",
        "probabilities": "let p[n] = sigmoid(eta[n])\nobserve side[n]: {low, high} ~ Categorical([1 - p[n], p[n]])",
        "field": "field { observe y[n]: binary; score y[n] * eta[n] }",
    }
    spellings = {
        name: _edited(usual, {"observe y[n] ~ Bernoulli(logit = dot(w, X[n]))": f"let eta[n] = dot(w, X[n])\n{text}"})
        for name, text in likelihoods.items()
    }
    arguments = "--data", file, "--only", "w", "--chains", 1, "--warmup", 500, "--draws", 2000
    return Job(usual, spellings, arguments, lambda out: [w["mean"] for w in out["variables"].values()], tolerance=0.01)


def network(name: str, folder: Path) -> Job:
    """Against BIF, with no evidence."""
    file = published.network(folder, name)
    nodes = networks.read(file)
    spellings = {
        "match": networks.with_match(nodes),
        "field": networks.as_field(nodes),
        "conditions": networks.with_conditions(nodes),
    }

    def marginals(out: Any) -> list[float]:
        return [out["variables"][node.name]["probs"][label] for node in nodes for label in node.labels]

    return Job(file, spellings, (), marginals, tolerance=1e-5)


def hmm(folder: Path) -> Job:
    usual = MODELS / "hmm.bn"
    field = {
        "y[t]: state ~ Categorical(if first(t) then 1 / 16 else A[y[t - 1]])": """data x[t]
field {
  node y[t]: state
  potential if first(t) then 1 / 16 else A[y[t - 1], y[t]]""",
        "observe x[t] ~ Normal(mu[y[t]], sd = 1)": "  energy (x[t] - mu[y[t]]) ^ 2 / 2 + log(2 * π) / 2\n}",
    }

    def log_sum(out: Any) -> list[float]:
        return [out.get("log_partition") or out["log_evidence"]]

    arguments = "--data", synthetic.hidden_chain(folder, 100_000)
    return Job(usual, {"field": _edited(usual, field)}, arguments, log_sum, tolerance=1e-3)


JOBS: dict[str, Callable[[Path], Job]] = {
    "factorisation": factorisation,
    "logistic": logistic,
    **{f"network-{name}": partial(network, name) for name in ("andes", "pigs", "water")},
    "hmm": hmm,
}


def _edited(model: Path, changes: dict[str, str]) -> str:
    text = model.read_text()
    for old, new in changes.items():
        if old not in text:
            raise ValueError(f"{model} has no `{old}`")
        text = text.replace(old, new)
    return text


def _ratio(bn: Bn, job: Job, model: Path) -> float:
    """The two take turns, since a shared host changes speed from one second to the next."""

    def turn() -> float:
        outs = [bn.run(file, *job.arguments, "--threads", 1) for file in (job.usual, model)]
        gap = np.abs(np.subtract(job.answer(outs[0]), job.answer(outs[1]))).max()
        require(gap <= job.tolerance, f"the answer differs by {gap:.3g}")
        usual, other = (sum(out["seconds"][part] for part in ("load", "compile", "inference")) for out in outs)
        return float(other / usual)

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
