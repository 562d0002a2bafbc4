"""The command line of each script."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from .process import TARGET, Bn


@dataclass
class Options:
    bn: Bn
    data: Path
    names: list[str]


def parse(description: str | None, names: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bn", type=Path, default=TARGET / "release" / "bn", help="default: target/release/bn")
    parser.add_argument(
        "--data",
        type=Path,
        default=TARGET / "bench-data",
        help="where data is made and kept; default: target/bench-data",
    )
    parser.add_argument("names", nargs="*", help=f"names or their prefixes; default: all of {', '.join(names)}")
    given = parser.parse_intermixed_args()
    chosen = []
    for prefix in given.names or [""]:
        found = [prefix] if prefix in names else [name for name in names if name.startswith(prefix)]
        if not found:
            parser.error(f"no name starts with {prefix}")
        chosen += found
    if not given.bn.is_file():
        parser.error(f"there is no {given.bn}: run `cargo build --release`, or pass --bn")
    given.data.mkdir(parents=True, exist_ok=True)
    return Options(Bn(given.bn.resolve()), given.data.resolve(), chosen)
