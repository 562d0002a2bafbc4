"""Other ways to write the model of each heat."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import networks, published, synthetic
from harness.process import MODELS

from .heat import write_json


def _seconds(out: Any) -> float:
    return float(sum(out["seconds"][part] for part in ("load", "compile", "inference")))


def _seconds_a_draw(out: Any) -> float:
    return _seconds(out) / float(min(element["ess_bulk"] for element in out["variables"].values()))


def _means(out: Any) -> list[float]:
    return [element["mean"] for element in out["variables"].values()]


@dataclass
class Job:
    usual: Path
    # The text of each other model, by name.
    spellings: dict[str, str]
    arguments: tuple[object, ...]
    # The numbers in a run's JSON on which all must agree, and how closely.
    answer: Callable[[Any], list[float]]
    tolerance: float
    cost: Callable[[Any], float] = _seconds


def factorisation(folder: Path) -> Job:
    """Biases or another rank make another model, whose error on the held ratings is a little different."""
    train, test = published.movielens(folder)
    usual = MODELS / "bpmf.bn"
    offsets = {
        "MvNormal(mu_u,": "MvNormal(0,",
        "MvNormal(mu_v,": "MvNormal(0,",
        "dot(U[user], V[movie])": "dot(mu_u + U[user], mu_v + V[movie])",
    }
    roots = {
        f"{node}[{plate}, k]{gap} ~ MvNormal(mu_{side}, precision = Lambda_{side})": (
            f"raw_{side}[{plate}, k] ~ Normal(0, sd = 1)\n"
            f"let {node}[{plate}, k] = mu_{side} + dot(cholesky(inverse(Lambda_{side})), raw_{side}[{plate}])"
        )
        for node, plate, gap, side in [("U", "user", " ", "u"), ("V", "movie", "", "v")]
    }
    biases = MODELS / "bpmf-biases.bn"
    scales = {
        "const offset = 3.5": "offset ~ Normal(3.5, sd = 1)\nsd_a ~ HalfNormal(1)\nsd_b ~ HalfNormal(1)",
        "a[user] ~ Normal(0, sd = 1)": "a[user] ~ Normal(0, sd = sd_a)",
        "b[movie] ~ Normal(0, sd = 1)": "b[movie] ~ Normal(0, sd = sd_b)",
    }
    spellings = {
        "long form": (MODELS / "bpmf-long.bn").read_text(),
        "rank 11": _edited(usual, {"L = 10": "L = 11"}),
        "biases": biases.read_text(),
        "biases, their scales and an intercept": _edited(biases, scales),
        "means inside the product": _edited(usual, offsets),
        "not centred": _edited(usual, roots),
    }
    arguments = "--data", train, "--predict", test, "--only", "mu_u", "--chains", 1, "--warmup", 100, "--draws", 100
    return Job(usual, spellings, arguments, lambda out: [out["predictions"]["R"]["rmse"]], tolerance=0.01)


def full_matrix(folder: Path) -> Job:
    file = write_json(folder / "small-matrix.json", {"R": np.random.default_rng(1).uniform(0, 10, (20, 30))})
    usual = MODELS / "full-matrix.bn"
    changes = {
        "sum": {"dot(U[i], V[j])": "sum[k](U[i, k] * V[j, k])"},
        "product of matrices": {
            "V[j, k] ~": "V[k, j] ~",
            "dot(U[5], V[5])": "dot(U[5], V[:, 5])\nlet M[i, j] = dot(U, V)",
            "dot(U[i], V[j])": "M[i, j]",
        },
        "multivariate priors": {"~ Normal(0,": "~ MvNormal(0,"},
    }
    arguments = "--data", file, "--only", "cell", "--chains", 1, "--warmup", 500, "--draws", 5000
    return Job(usual, _each(usual, changes), arguments, _means, tolerance=0.05, cost=_seconds_a_draw)


def regression(folder: Path) -> Job:
    usual, basis = MODELS / "rbf.bn", "rbf(x[n], centre[k], 0.1)"
    changes = {
        "named design": {"observe": f"let phi[n, k] = {basis}\nobserve", f"sum[k](w[k] * {basis})": "dot(w, phi[n])"},
        "bases written out": {basis: "exp(-0.1 * (x[n] - centre[k]) ^ 2)"},
        "bases by their width": {basis: "exp(-((x[n] - centre[k]) / sqrt(5)) ^ 2 / 2)"},
        "multivariate prior": {"Normal(0, precision = 1)": "MvNormal(0, cov = 1)", "precision = 25": "sd = 0.2"},
    }
    return Job(usual, _each(usual, changes), ("--data", synthetic.curve(folder, 2_000_000)), _means, tolerance=1e-6)


def radon(folder: Path) -> Job:
    usual, prior = MODELS / "radon.bn", "a[county] ~ Normal(mu, sd = sigma_a)"
    changes = {
        "not centred": {prior: "raw[county] ~ Normal(0, sd = 1)\nlet a[county] = mu + sigma_a * raw[county]"},
        "mean in the rows": {prior: "a[county] ~ Normal(0, sd = sigma_a)", "a[home[n]]": "mu + a[home[n]]"},
        "precisions": {"sd = sigma_a": "precision = 1 / sigma_a ^ 2", "sd = sigma)": "precision = sigma ^ -2)"},
        "truncated priors": {"HalfNormal(1)": "Normal(0, sd = 1) within (0, inf)"},
    }
    file = write_json(folder / "radon.json", published.radon())
    arguments = "--data", file, "--only", "mu,b,sigma_a,sigma", "--chains", 1, "--warmup", 1000, "--draws", 10_000
    return Job(usual, _each(usual, changes), arguments, _means, tolerance=0.01, cost=_seconds_a_draw)


def crossed(folder: Path) -> Job:
    usual = MODELS / "crossed.bn"
    changes = {
        "precisions in a vector": {
            "tau_s ~ Gamma(1, rate = 0.1)": "plate side = 2\ntaus[side] ~ Gamma(1, rate = 0.1)\nlet tau_s = taus[1]",
            "tau_d ~ Gamma(1, rate = 0.1)": "let tau_d = taus[2]",
        },
        "standard deviations": {f"precision = {tau})": f"sd = 1 / sqrt({tau}))" for tau in ("tau_s", "tau_d", "tau")},
        "mean in a prior": {"Normal(0, precision = tau_s)": "Normal(mu, precision = tau_s)", "mu + a[": "a["},
        "not centred": {
            "precision = tau_s": "sd = 1",
            "precision = tau_d": "sd = 1",
            "a[s[n]] + b[d[n]]": "a[s[n]] / sqrt(tau_s) + b[d[n]] / sqrt(tau_d)",
        },
    }
    file = write_json(folder / "crossed.json", published.lectures())
    arguments = "--data", file, "--only", "mu,tau_s,tau_d,tau", "--chains", 1, "--warmup", 300, "--draws", 1000
    return Job(usual, _each(usual, changes), arguments, _means, tolerance=0.1, cost=_seconds_a_draw)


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
    return Job(usual, spellings, arguments, _means, tolerance=0.01, cost=_seconds_a_draw)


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
        "y[t]: state ~ Categorical(if first(t) then 1 / S else A[y[t - 1]])": """data x[t]
field {
  node y[t]: state
  potential if first(t) then 1 / S else A[y[t - 1], y[t]]""",
        "observe x[t] ~ Normal(mu[y[t]], sd = 1)": "  energy (x[t] - mu[y[t]]) ^ 2 / 2 + log(2 * π) / 2\n}",
    }
    sds = {"const mu[state] = state": "const mu[state] = state\nconst s[state] = 1", "sd = 1": "sd = s[y[t]]"}
    statements = {
        "y[t]: state ~ Categorical(if first(t) then 1 / S else A[y[t - 1]])": """y[1]: state ~ Categorical(1 / S)
y[t]: state ~ Categorical(A[y[t - 1]]) where t > 1"""
    }
    changes = {"field": field, "an sd for each state": sds, "first step apart": statements}

    def log_sum(out: Any) -> list[float]:
        return [out.get("log_partition") or out["log_evidence"]]

    arguments = "--data", synthetic.hidden_chain(folder, 100_000)
    return Job(usual, _each(usual, changes), arguments, log_sum, tolerance=1e-3)


def crf(folder: Path) -> Job:
    usual, pair = MODELS / "crf.bn", "T[tag[t - 1], tag[t]]"
    changes = {
        "one score": {f"\n  score {pair} where not first(t)": f" + (if first(t) then 0 else {pair})"},
        "energies": {"score ": "energy -"},
        "potentials": {"score W[token[t], tag[t]]": "potential exp(W[token[t], tag[t]])"},
        "looking ahead": {f"{pair} where not first(t)": "T[tag[t], tag[t + 1]] where not last(t)"},
        "labels first": {"W[word, label]": "W[label, word]", "W[token[t], tag[t]]": "W[tag[t], token[t]]"},
    }
    arguments = "--data", synthetic.sentences(folder, 2000), "--method", "map", "--only", "T"
    return Job(usual, _each(usual, changes), arguments, lambda out: [out["objective"]], tolerance=0.1)


JOBS: dict[str, Callable[[Path], Job]] = {
    "factorisation": factorisation,
    "full-matrix": full_matrix,
    "regression": regression,
    "radon": radon,
    "crossed": crossed,
    "logistic": logistic,
    **{f"network-{name}": partial(network, name) for name in ("andes", "pigs", "water")},
    "hmm": hmm,
    "crf": crf,
}


def _each(model: Path, spellings: dict[str, dict[str, str]]) -> dict[str, str]:
    return {name: _edited(model, changes) for name, changes in spellings.items()}


def _edited(model: Path, changes: dict[str, str]) -> str:
    text = model.read_text()
    for old, new in changes.items():
        if old not in text:
            raise ValueError(f"{model} has no `{old}`")
        text = text.replace(old, new)
    return text
