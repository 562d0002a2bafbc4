"""Each sampler's milliseconds for an effective draw.

That is the least bulk ESS of the named nodes, on one chain and one thread. Warm-up counts, and compiling does not.
"""

import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.process import MODELS, Bn

from .heat import require, timed

UNIT = "ms an effective draw"


@dataclass
class Chain:
    names: list[str]
    warmup: int
    draws: int

    def jags(self, model: str, data: Path, *module: str) -> float:
        script = Path(__file__).with_name("jags.R")
        command = ["Rscript", script, MODELS / model, data, ",".join(self.names), self.warmup, self.draws, *module]
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True)
        seconds, ess = map(float, done.stdout.split())
        return 1e3 * seconds / ess

    def nutpie(self, model: Any) -> tuple[float, Any]:
        """With the better of its diagonal and low-rank metrics. Also gives its draws."""
        import arviz
        import nutpie

        sample = partial(nutpie.sample, nutpie.compile_pymc_model(model), chains=1, cores=1, seed=1, progress_bar=False)
        costs = []
        for low_rank in (False, True):
            chain = partial(sample, tune=self.warmup, draws=self.draws, low_rank_modified_mass_matrix=low_rank)
            seconds, trace = timed(chain)
            ess = arviz.ess(trace, var_names=self.names)
            costs.append(1e3 * seconds / min(float(ess[name].min()) for name in self.names))
        return min(costs), trace.posterior

    def ours(self, model: str, data: Path, posterior: Any, bn: Bn) -> float:
        """The means must be within half a standard deviation of those of a peer's `posterior`, if there is one."""
        chain = "--chains", 1, "--threads", 1, "--warmup", self.warmup, "--draws", self.draws
        out = bn.run(model, "--data", data, "--only", ",".join(self.names), *chain)
        found = out["variables"]
        for name in self.names if posterior is not None else []:
            theirs = posterior[name].values.reshape(self.draws, -1)
            means = [element["mean"] for key, element in found.items() if key.split("[")[0] == name]
            require(np.all(abs(means - theirs.mean(0)) < 0.5 * theirs.std(0)), f"the mean of {name} differs")
        return 1e3 * float(out["seconds"]["inference"] / min(element["ess_bulk"] for element in found.values()))
