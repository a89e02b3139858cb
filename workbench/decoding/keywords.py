"""Scoring a keyword against emissions, wherever it may start."""

import numba
import numpy as np

from workbench.text.units import BLANK, BOUNDARY

AFFIX_COST = 1.5  # at most, for each end of a keyword that is not the end of a word
MAX_COST = 15.0  # of one frame


def shortfalls(emissions: np.ndarray) -> np.ndarray:
    """How far each unit is below its frame's best."""
    return (emissions.max(1, keepdims=True) - emissions).clip(max=MAX_COST).astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _edge_costs(costs: np.ndarray) -> np.ndarray:
    """For each frame, the cost of there having been a boundary with only blanks since."""
    edges = np.zeros(len(costs) + 1, np.float32)
    for time in range(len(costs)):
        edges[time + 1] = min(AFFIX_COST, costs[time, BOUNDARY], edges[time] + costs[time, BLANK])
    return edges


def edge_costs(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cost of a word starting at each frame, and of one ending before it."""
    return _edge_costs(costs), _edge_costs(costs[::-1].copy())[::-1].copy()


@numba.njit(cache=True, nogil=True)
def _best_paths(costs: np.ndarray, labels: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the cost and the first frame of the best path that ends the keyword there."""
    states = 2 * len(labels) - 1
    totals, origins = np.full(states, np.inf), np.zeros(states, np.int64)
    ending, starts = np.empty(len(costs)), np.empty(len(costs), np.int64)
    for time in range(len(costs)):
        for state in range(states - 1, -1, -1):
            label, source = state // 2, state
            if state > 0 and totals[state - 1] < totals[source]:
                source = state - 1
            if (
                state % 2 == 0
                and label > 0
                and labels[label] != labels[label - 1]
                and totals[state - 2] < totals[source]
            ):
                source = state - 2
            best, origins[state] = totals[source], origins[source]
            if state == 0 and before[time] < best:
                best, origins[0] = before[time], time
            totals[state] = best + costs[time, BLANK if state % 2 else labels[label]]
        ending[time], starts[time] = totals[-1], origins[-1]
    return ending, starts


def spot(
    costs: np.ndarray, edges: tuple[np.ndarray, np.ndarray], labels: list[int], threshold: float
) -> list[tuple[int, int, float]]:
    """First frame, end frame and score of each hit. A score is 1 where the keyword is the greedy reading."""
    ending, starts = _best_paths(costs, np.array(labels, np.int64), edges[0])
    scores = np.exp(-(ending + edges[1][1:]) / len(labels))
    candidates = np.flatnonzero(scores >= threshold)
    taken = np.zeros(len(costs), bool)
    hits = []
    for last in candidates[np.argsort(-scores[candidates], kind="stable")].tolist():
        if not taken[starts[last] : last + 1].any():
            taken[starts[last] : last + 1] = True
            hits.append((int(starts[last]), last + 1, float(scores[last])))
    return sorted(hits)
