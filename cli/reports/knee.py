"""Fits a line that turns into a parabola, as the CacheDirector paper does to its Figure 15."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from .. import Json

_MIN_POINTS = 7
_MAX_ERROR = 0.25
_MIN_RISE = 2  # of the last point over the line, for a bend to count as a knee


def _terms(xs: NDArray[np.float64], knee: float) -> NDArray[np.float64]:
    past = np.maximum(xs - knee, 0)
    return np.stack([np.ones_like(xs), xs, past, past**2], axis=1)


def curve(fitted: Json, xs: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(_terms(xs, fitted["knee"]) @ np.array(fitted["coefficients"]))


def fit(x_values: Sequence[float], y_values: Sequence[float]) -> Json | None:
    """y = a + bx + cp + dp², where p is how far x is past the knee. None if there is no knee.

    No coefficient is negative. Errors are relative, or the few points past the knee would
    decide the line too.
    """
    if len(x_values) < _MIN_POINTS:
        return None
    xs, ys = np.array(x_values), np.array(y_values)

    def at(knee: float) -> Json:
        terms = _terms(xs, knee) / ys[:, None]
        coefficients = nnls(terms, np.ones_like(ys))[0]
        error = np.sqrt(np.mean((terms @ coefficients - 1) ** 2))
        return {"knee": knee, "coefficients": coefficients.tolist(), "rms_error": float(error)}

    knees = np.linspace(xs[1], xs[-2], 201).tolist()
    best = min(map(at, knees), key=lambda one: one["rms_error"])
    a, b, _, _ = best["coefficients"]
    rises = curve(best, xs)[-1] >= _MIN_RISE * (a + b * xs[-1])
    return (
        best if rises and best["rms_error"] <= _MAX_ERROR and best["knee"] in knees[1:-1] else None
    )
