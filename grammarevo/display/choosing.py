"""Which items to show, when there are too many."""

from collections.abc import Iterable


def largest(weights: Iterable[float], most: int | None) -> list[int]:
    """The indices of the largest weights, in their own order."""
    ranked = sorted(enumerate(weights), key=lambda pair: -pair[1])
    return sorted(index for index, _ in ranked[:most])


def spread(count: int, most: int | None) -> list[int]:
    """At most so many of `count` indices, evenly spaced, with both ends."""
    if most is None or count <= most:
        return list(range(count))
    return [round(step * (count - 1) / (most - 1)) for step in range(most)]
