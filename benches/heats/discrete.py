"""Sums over discrete unknowns, against pyAgrum, hmmlearn and CRFsuite."""

from pathlib import Path
from typing import Any

import numpy as np

from harness import published, synthetic
from harness.process import Bn

from .heat import Heat, fastest, require, timed


def network(name: str, folder: Path) -> Heat:
    """With evidence on every other leaf."""
    import pyagrum

    file = published.network(folder, name)
    net = pyagrum.loadBN(str(file))
    names = sorted(net.names())
    pyagrum.initRandom(1)
    sample = pyagrum.generateSample(net, 1, with_labels=True)[0].iloc[0]
    leaves = [node for node in names if not net.children(node)]
    evidence = {node: str(sample[node]) for node in leaves[::2]}

    def peer() -> dict[str, list[float]]:
        engine = pyagrum.LazyPropagation(net)
        engine.setNumberOfThreads(2)
        engine.setEvidence(evidence)
        engine.makeInference()
        return {node: engine.posterior(node).tolist() for node in names if node not in evidence}

    seconds, marginals = fastest(peer)

    def ours(bn: Bn) -> float:
        given = [word for node, label in evidence.items() for word in ("--given", f"{node}={label}")]
        outs = [bn.run(file, "--threads", 2, *given) for _ in range(3)]
        for node, probs in marginals.items():
            found = [outs[0]["variables"][node]["probs"][label] for label in net.variable(node).labels()]
            require(np.allclose(found, probs, atol=1e-4), f"the marginal of {node} differs")
        return min(map(_milliseconds, outs))

    return Heat("ms for all marginals", {"pyAgrum": 1e3 * seconds}, ours, goal=5)


def hmm(folder: Path, states: int = 16) -> Heat:
    from hmmlearn.hmm import GaussianHMM

    model = GaussianHMM(states, implementation="scaling")
    model.startprob_, model.transmat_ = np.full(states, 1 / states), np.where(np.eye(states), 0.85, 0.15 / (states - 1))
    model.means_, model.covars_, model.n_features = np.arange(1.0, states + 1)[:, None], np.ones((states, 1)), 1
    file = synthetic.hidden_chain(folder, 100_000, states)
    x = np.loadtxt(file, skiprows=1, ndmin=2)
    seconds, (evidence, _) = fastest(lambda: model.score_samples(x))

    def ours(bn: Bn) -> float:
        out = bn.run("hmm.bn", "--data", file, "--set", f"S={states}")
        require(abs(out["log_evidence"] - evidence) < 1e-3, "the log evidence differs")
        return _milliseconds(out)

    return Heat("ms for all marginals", {"hmmlearn": 1e3 * seconds}, ours, goal=5)


def crf(folder: Path) -> Heat:
    """CRFsuite has one thread."""
    import pandas as pd
    import pycrfsuite

    file = synthetic.sentences(folder, 2000)
    frame = pd.read_csv(file, dtype=str)
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params({"c2": 0.5, "feature.possible_states": True, "feature.possible_transitions": True})
    for _, sentence in frame.groupby("sentence", sort=False):
        trainer.append([{token: 1.0} for token in sentence.token], list(sentence.tag))
    seconds, _ = timed(lambda: trainer.train(str(folder / "crf.model")))
    n_weights = (frame.token.nunique() + frame.tag.nunique()) * frame.tag.nunique()
    loss = trainer.logparser.last_iteration["loss"]
    objective = -loss - n_weights / 2 * np.log(2 * np.pi)

    def ours(bn: Bn) -> float:
        out = bn.run("crf.bn", "--data", file, "--method", "map", "--only", "T", "--threads", 2)
        require(abs(out["objective"] - objective) < 1e-3 * loss, f"objective {out['objective']}, CRFsuite {objective}")
        return float(out["seconds"]["inference"])

    return Heat("s to the optimum", {"CRFsuite": seconds}, ours, goal=3)


def _milliseconds(out: Any) -> float:
    return 1e3 * float(out["seconds"]["compile"] + out["seconds"]["inference"])
