"""Linear regression from a CSV file, against pandas and NumPy. Our time is that of the whole process."""

from pathlib import Path
from typing import Any

import numpy as np

from harness import synthetic
from harness.process import Bn

from .heat import Heat, fastest, require


def basis_functions(folder: Path) -> Heat:
    import pandas as pd
    import scipy.linalg

    table = synthetic.curve(folder, 2_000_000)

    def peer() -> Any:
        precision, shift = np.eye(50), np.zeros(50)
        for x, z in map(np.transpose, np.array_split(pd.read_csv(table).to_numpy(), 500)):
            phi = np.exp(-0.1 * (x[:, None] - np.linspace(0, 100, 50)) ** 2)
            precision += 25 * (phi.T @ phi)
            shift += 25 * (z @ phi)
        return scipy.linalg.solve(precision, shift, assume_a="pos")

    seconds, weights = fastest(peer, 2)

    def ours(bn: Bn) -> float:
        wall, out = fastest(lambda: bn.run("rbf.bn", "--data", table), 2)
        found = [out["variables"][f"w[{k + 1}]"]["mean"] for k in range(50)]
        require(np.allclose(found, weights, atol=1e-6), "the weights differ")
        return wall

    return Heat("s from the file", {"pandas + NumPy": seconds}, ours, goal=3)
