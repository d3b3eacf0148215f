"""Nelder-Mead. SciPy's has no ask and tell."""

from __future__ import annotations

import numpy as np

from surprise_monitor.gait.learners.base import DIMENSIONS, Learner, Search

EDGE = 0.1  # of the first simplex, as a share of each range; the paper's
REFLECTION, EXPANSION, CONTRACTION = 1, 2, 0.5  # the usual factors


class NelderMead(Learner):
    """Unlike the authors' code, its centroid leaves out the worst vertex."""

    def search(self, start: np.ndarray) -> Search:
        vertices = np.vstack([start, start + np.diag(np.where(start + EDGE > 1, -EDGE, EDGE))])
        scores = np.zeros(DIMENSIONS + 1)
        for index, vertex in enumerate(vertices):
            scores[index] = yield vertex.copy()
        while True:
            order = np.argsort(-scores, kind="stable")
            vertices, scores = vertices[order], scores[order]
            centroid = vertices[:-1].mean(axis=0)
            reflected, expanded, outside, inside = (
                (centroid + factor * (centroid - vertices[-1])).clip(0, 1)
                for factor in (REFLECTION, EXPANSION, CONTRACTION, -CONTRACTION)
            )
            point, score = reflected, (yield reflected)
            if score > scores[0]:
                if (further := (yield expanded)) > score:
                    point, score = expanded, further
            elif score <= scores[-2]:
                point, to_beat = (outside, score) if score > scores[-1] else (inside, scores[-1])
                if (score := (yield point)) <= to_beat:
                    for index in range(1, len(vertices)):
                        vertices[index] = (vertices[0] + vertices[index]) / 2
                        scores[index] = yield vertices[index].copy()
                    continue
            vertices[-1], scores[-1] = point, score
