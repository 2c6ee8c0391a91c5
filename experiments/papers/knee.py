"""Fits a line that turns into a parabola, as the CacheDirector paper does to its Figure 15."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .. import Json

_LEAST_POINTS = 3  # on each side
_LEAST_RISE = 2  # of the last point over the line, for a bend to count as a knee


def _terms(xs: NDArray[np.float64], knee: float) -> NDArray[np.float64]:
    past = np.maximum(xs - knee, 0)
    return np.stack([np.ones_like(xs), xs, past, past**2], axis=1)


def curve(fitted: Json, xs: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(_terms(xs, fitted["knee"]) @ np.array(fitted["coefficients"]))


def fit(x_values: Sequence[float], y_values: Sequence[float]) -> Json | None:
    """y = a + bx + cp + dp², where p is how far x is past the knee. None if there is no knee.

    Errors are relative, or the few points past the knee would decide the line too.
    """
    if len(x_values) <= 2 * _LEAST_POINTS:
        return None
    xs, ys = np.array(x_values), np.array(y_values)

    def at(knee: float) -> Json:
        terms = _terms(xs, knee) / ys[:, None]
        coefficients = np.linalg.lstsq(terms, np.ones_like(ys), rcond=None)[0]
        error = np.sqrt(np.mean((terms @ coefficients - 1) ** 2))
        return {"knee": knee, "coefficients": coefficients.tolist(), "rms_error": float(error)}

    knees = np.linspace(xs[_LEAST_POINTS - 1], xs[-_LEAST_POINTS], 201).tolist()
    best = min(map(at, knees), key=lambda one: one["rms_error"])
    a, b, _, _ = best["coefficients"]
    before = max(a + b * xs[-1], a + b * best["knee"], a + b * xs[0])
    return best if curve(best, xs)[-1] >= _LEAST_RISE * before else None
