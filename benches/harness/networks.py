"""A Bayesian network as a `.bn` model, in each of the ways that its tables can be written."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass
class Node:
    name: str
    labels: list[str]
    parents: list["Node"]
    # By the label of each parent, and then by its own.
    table: NDArray[np.float64]

    def rows(self) -> list[tuple[list[str], list[float]]]:
        """The labels of the parents, in quotes, and the probabilities given them."""
        return [
            ([json.dumps(up.labels[i]) for up, i in zip(self.parents, at, strict=True)], self.table[at].tolist())
            for at in np.ndindex(self.table.shape[:-1])
        ]


def read(file: Path) -> list[Node]:
    """Parents come before their children."""
    import pyagrum

    net = pyagrum.loadBN(str(file))
    nodes: dict[str, Node] = {}
    for key in net.topologicalOrder():
        # pyAgrum names the axes from the last to the first, and reads single precision.
        name, *parents = net.cpt(key).names
        table = net.cpt(key).toarray().round(7)
        nodes[name] = Node(name, list(net.variable(key).labels()), [nodes[up] for up in parents[::-1]], table)
    return list(nodes.values())


def with_match(nodes: list[Node]) -> str:
    def probabilities(node: Node) -> str:
        arms = "".join(f"  {', '.join(labels)} => {row}\n" for labels, row in node.rows())
        return f"match {', '.join(up.name for up in node.parents)} {{\n{arms}}}"

    return _directed(nodes, probabilities)


def with_conditions(nodes: list[Node]) -> str:
    def probabilities(node: Node) -> str:
        def holds(labels: list[str]) -> str:
            return " and ".join(f"{up.name} == {label}" for up, label in zip(node.parents, labels, strict=True))

        *rows, (_, last) = node.rows()
        return "".join(f"if {holds(labels)} then {row}\n  else " for labels, row in rows) + str(last)

    return _directed(nodes, probabilities)


def as_field(nodes: list[Node]) -> str:
    tables, terms = [], []
    for node in nodes:
        family = [member.name for member in (*node.parents, node)]
        tables.append(
            f"const {node.name}_table[{', '.join(f'{name}_label' for name in family)}] = {node.table.tolist()}\n"
        )
        terms.append(f"  node {node.name}: {node.name}_label\n  potential {node.name}_table[{', '.join(family)}]\n")
    return f"{_plates(nodes)}{''.join(tables)}field {{\n{''.join(terms)}}}\n"


def _plates(nodes: list[Node]) -> str:
    return "".join(f"plate {node.name}_label = {{{', '.join(map(json.dumps, node.labels))}}}\n" for node in nodes)


def _directed(nodes: list[Node], given_parents: Callable[[Node], str]) -> str:
    def draw(node: Node) -> str:
        probabilities = given_parents(node) if node.parents else node.table.tolist()
        return f"{node.name}: {node.name}_label ~ Categorical({probabilities})\n"

    return _plates(nodes) + "".join(map(draw, nodes))
