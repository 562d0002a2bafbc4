"""Seeded data sets. Each is made once in its folder, and found there afterwards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .tables import Column, write_csv

Chunks = Iterator[Sequence[Column]]
CHUNK = 200_000


def ratings(folder: Path, rows: int, users: int, films: int, held: int) -> tuple[Path, Path]:
    """Rank-8 ratings of distinct pairs in random order, with log-normal activity, and `held` more for a test."""
    train, test = (folder / f"ratings-{rows}-{part}.csv" for part in ("train", "test"))
    if train.exists() and test.exists():
        return train, test
    rng = np.random.default_rng(1)
    pairs = _distinct_pairs(rng, rows + held, users, films)
    u, v = (rng.normal(0, 0.5, (size, 8)) for size in (users, films))

    def chunks(pairs: NDArray[np.int64]) -> Chunks:
        for first in range(0, len(pairs), CHUNK):
            user, film = np.divmod(pairs[first : first + CHUNK], films)
            signal = np.einsum("nk,nk->n", u.take(user, axis=0), v.take(film, axis=0))
            yield user + 1, film + 1, 3.5 + signal + rng.normal(0, 0.8, len(user))

    for path, part in (train, pairs[held:]), (test, pairs[:held]):
        write_csv(path, {"userId": 0, "movieId": 0, "rating": 3}, chunks(part))
    return train, test


def curve(folder: Path, rows: int) -> Path:
    """A noisy sine wave."""

    def chunks(rng: np.random.Generator) -> Chunks:
        for size in _sizes(rows):
            x = rng.uniform(0, 100, size)
            yield x, np.sin(x / 5) + rng.normal(0, 0.2, size)

    return _table(folder / f"curve-{rows}.csv", {"x": 6, "z": 6}, chunks)


def two_classes() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """5,000 rows of 25 correlated features, and labels of 0 or 1 from a logistic regression on them."""
    rng = np.random.default_rng(1)
    features = rng.normal(size=(5000, 25)) @ (np.eye(25) + 0.15 * rng.normal(size=(25, 25)))
    return features, (rng.logistic(size=5000) < features @ rng.normal(0, 0.4, 25)).astype(np.int64)


def random_walk(folder: Path, steps: int) -> Path:
    """Readings of `models/local-level.bn`."""

    def chunks(rng: np.random.Generator) -> Chunks:
        yield [rng.normal(0, 0.3, steps).cumsum() + rng.normal(0, 1, steps)]

    return _table(folder / f"walk-{steps}.csv", {"y": 4}, chunks)


def written_walk(folder: Path, steps: int) -> Path:
    """A model with a statement for each step of a random walk, whose end is given."""
    statements = (f"x{step} ~ Normal(x{step - 1}, sd = 1)" for step in range(1, steps + 1))
    path = folder / f"walk-{steps}.bn"
    path.write_text("\n".join(["x0 ~ Normal(0, sd = 1)", *statements, f"given x{steps} = 3"]))
    return path.resolve()


def hidden_chain(folder: Path, steps: int, states: int = 16) -> Path:
    """Emissions of `models/hmm.bn`."""

    def chunks(rng: np.random.Generator) -> Chunks:
        stretch = (rng.random(steps) < 0.16).cumsum()
        yield [rng.integers(1, states + 1, steps + 1)[stretch] + rng.normal(0, 1, steps)]

    return _table(folder / f"chain-{steps}-{states}.csv", {"x": 4}, chunks)


def crossed(folder: Path, rows: int, levels: int) -> Path:
    """Two factors of so many levels, crossed at random."""

    def chunks(rng: np.random.Generator) -> Chunks:
        a, b = rng.normal(0, 0.5, (2, levels))
        for size in _sizes(rows):
            s, d = rng.integers(levels, size=(2, size))
            yield s + 1, d + 1, 3 + a[s] + b[d] + rng.normal(0, 1, size)

    return _table(folder / f"crossed-{rows}-{levels}.csv", {"s": 0, "d": 0, "y": 4}, chunks)


def sentences(folder: Path, count: int, words: int = 6000, tags: int = 17) -> Path:
    """Tags from a Markov chain, and words by Zipf's law, each mostly of one tag."""

    def chunks(rng: np.random.Generator) -> Chunks:
        transitions = rng.dirichlet(np.full(tags, 0.3), tags)
        emissions = rng.dirichlet(np.full(tags, 0.03), words).T / np.arange(1, words + 1)
        emissions /= emissions.sum(axis=1, keepdims=True)
        for sentence in range(count):
            path = [int(rng.integers(tags))]
            for _ in range(rng.poisson(14)):
                path.append(rng.choice(tags, p=transitions[path[-1]]))
            tokens = [rng.choice(words, p=emissions[tag]) for tag in path]
            yield np.full(len(path), sentence), np.array(tokens), np.array(path)

    return _table(folder / f"sentences-{count}.csv", {"sentence": 0, "token": 0, "tag": 0}, chunks)


def _table(path: Path, decimals: dict[str, int], chunks: Callable[[np.random.Generator], Chunks]) -> Path:
    if not path.exists():
        write_csv(path, decimals, chunks(np.random.default_rng(1)))
    return path


def _sizes(rows: int) -> Iterable[int]:
    return (min(CHUNK, rows - first) for first in range(0, rows, CHUNK))


def _distinct_pairs(rng: np.random.Generator, count: int, users: int, films: int) -> NDArray[np.int64]:
    """Each as `user * films + film`."""
    shares = [weights / weights.sum() for weights in (rng.lognormal(0, 1, size) for size in (users, films))]
    pairs = np.empty(0, np.int64)
    while len(pairs) < count:
        more = (count - len(pairs)) * 3 // 2 + 100
        user, film = (np.repeat(np.arange(len(share)), rng.multinomial(more, share)) for share in shares)
        rng.shuffle(film)
        pairs = np.concatenate([pairs, user * films + film])
        pairs.sort()
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    rng.shuffle(pairs)
    return pairs[:count]
