"""Figures as text, with enough digits that a small one never reads as zero."""

import math


def figure(value: float, decimals: int) -> str:
    """With `decimals` places, or more where fewer than three digits would show."""
    if value:
        decimals = max(decimals, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1000:.3f}"


def kpps(pps: float) -> str:
    return figure(pps / 1e3, 1)


def gbps(bps: float) -> str:
    return figure(bps / 1e9, 3)


def percent(fraction: float, decimals: int = 1) -> str:
    """Never 0% for a little, or 100% for nearly all."""
    if 0 < (margin := min(fraction, 1 - fraction)) < 1:
        decimals = max(decimals, -2 - math.floor(math.log10(margin)))
    return f"{fraction:.{decimals}%}"
