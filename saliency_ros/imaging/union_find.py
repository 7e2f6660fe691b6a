"""Union-find on an array of parent indices."""

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array


@host_function
def find_root(parents: Array, node: int) -> int:
    """Return the root of `node` in the forest `parents`, which is path-halved in place."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@host_function
def label_sets(parents: Array) -> int:
    """Overwrite `parents` with set labels from 0, and return the number of sets.

    No parent's index may be greater than its child's.
    """
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node] = count
            count += 1
        else:
            parents[node] = parents[parents[node]]
    return count
