"""Runs of `bn`, as whole processes."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCHES = Path(__file__).resolve().parent.parent
MODELS = BENCHES / "models"
TARGET = BENCHES.parent / "target"


class Failure(Exception):
    """A run that ended badly or gave a wrong answer, so that its speed does not count."""


@dataclass
class Usage:
    seconds: float
    peak_bytes: int
    output: str


@dataclass
class Bn:
    binary: Path

    def run(self, model: str | Path, *options: object) -> Any:
        """The JSON of `bn run`."""
        return json.loads(_output(self._command(model, *options, "--json")))

    def measure(self, model: str | Path, *options: object) -> Usage:
        """The peak is by GNU time, since that of a direct child would include this process."""
        with tempfile.NamedTemporaryFile("r") as report:
            started = time.perf_counter()
            output = _output(["time", "--format", "%M", "--output", report.name, *self._command(model, *options)])
            return Usage(time.perf_counter() - started, 1024 * int(report.read()), output)

    def _command(self, model: str | Path, *options: object) -> list[str]:
        return [str(word) for word in (self.binary, "run", MODELS / model, *options, "--seed", 1)]


def _output(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise Failure(" ".join(done.stderr.split())[:200] or f"exit status {done.returncode}")
    return done.stdout
