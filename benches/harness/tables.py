"""Large CSV files, written by array arithmetic: formatting 10⁸ rows one by one would take minutes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]


def write_csv(path: Path, decimals: dict[str, int], chunks: Iterable[Sequence[Column]]) -> None:
    """Each chunk has a column for each name in `decimals`. The file appears only once it is whole."""
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(",".join(decimals).encode() + b"\n")
        for columns in chunks:
            text = np.concatenate([_cells(*pair) for pair in zip(columns, decimals.values(), strict=True)])
            text[-1] = ord("\n")
            file.write(text.T.tobytes().replace(b"\0", b""))
    partial.rename(path)


def _cells(values: Column, decimals: int) -> NDArray[np.uint8]:
    """The characters of each value and a comma, a row for each place, with NUL for those that it leaves out."""
    rest = np.rint(np.abs(values) * 10**decimals).astype(np.int64)
    places = [np.full(len(values), ord(","), np.uint8)]
    for place in range(max(len(str(rest.max())), decimals + 1)):
        if place == decimals > 0:
            places.append(np.full(len(values), ord("."), np.uint8))
        higher = rest // 10
        digits = (rest - 10 * higher).astype(np.uint8) + ord("0")
        places.append(digits if place <= decimals else digits * (rest > 0))
        rest = higher
    places.append((values < 0).astype(np.uint8) * ord("-"))
    return np.stack(places[::-1])
