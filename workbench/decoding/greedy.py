"""The best unit of each frame, with repeats and blanks removed."""

import numpy as np

from workbench.text.units import BLANK


def greedy_path(emissions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the frame at which each begins."""
    best = emissions.argmax(-1)
    frames = np.flatnonzero((best != BLANK) & (best != np.concatenate([[BLANK], best[:-1]])))
    return best[frames], frames
