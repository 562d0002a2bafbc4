"""What a heat is, and the helpers that every heat uses."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from harness.process import Bn, Failure

T = TypeVar("T")


@dataclass
class Heat:
    """One piece of work: each peer's cost, how to measure ours, and the ratio to reach."""

    unit: str
    peers: dict[str, float]
    ours: Callable[[Bn], float]
    goal: float


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def fastest(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    return min((timed(work) for _ in range(repeats)), key=lambda pair: pair[0])


def write_json(path: Path, data: dict[str, Any]) -> Path:
    path.write_text(json.dumps({name: np.asarray(value).tolist() for name, value in data.items()}))
    return path
