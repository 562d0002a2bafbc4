"""The heats of the race by name. Each takes the folder for its data, and imports its own peer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import discrete, factorisation, regression, sampling
from .heat import Heat

HEATS: dict[str, Callable[[Path], Heat]] = {
    "bpmf-movielens-10": partial(factorisation.movielens, rank=10, sweeps=100, goal=10),
    "bpmf-movielens-10-biases": partial(factorisation.movielens, rank=10, sweeps=100, goal=10, model="bpmf-biases.bn"),
    "bpmf-movielens-32": partial(factorisation.movielens, rank=32, sweeps=60, goal=6),
    "bpmf-million-32": factorisation.million,
    "full-matrix": sampling.full_matrix,
    "regression": regression.basis_functions,
    "radon": sampling.radon,
    "crossed": sampling.crossed,
    "logistic": sampling.logistic,
    **{f"network-{name}": partial(discrete.network, name) for name in ("andes", "pigs", "water")},
    "hmm": discrete.hmm,
    **{f"hmm-{states}-states": partial(discrete.hmm, states=states) for states in (2, 4, 8)},
    "crf": discrete.crf,
}
