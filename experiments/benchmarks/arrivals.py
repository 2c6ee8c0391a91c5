"""The times at which a source's packets arrived, and how even they were."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def times_ns(dump: Path) -> NDArray[np.int64]:
    """Reads a nanosecond pcap that has one byte of each packet."""
    record = np.dtype([("seconds", "<u4"), ("ns", "<u4"), ("lengths", "<u8"), ("byte", "u1")])
    records = np.fromfile(dump, record, offset=24)
    return np.array(records["seconds"].astype(np.int64) * 10**9 + records["ns"])


def gap_errors_ns(times: NDArray[np.int64], pps: int) -> dict[str, float]:
    errors = np.abs(np.diff(times) - 1e9 / pps)
    return {f"jitter_p{rank}_ns": float(np.percentile(errors, rank)) for rank in (50, 99)}
