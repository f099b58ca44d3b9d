"""Values that are no measurements: codes for missing, such as -999, and isolated glitches."""

import re

import numpy as np

MAX_GLITCH_SHARE = 1e-3
_USUAL_CODE = re.compile(
    r"-?9{2,}(\.9*)?|-[09]\.9{2,}|-?9{2,}[0-8]|-?8{3,}|-?3276[78]|65535|-?[\d.]+e\+[23]\d"
)


def find_missing_codes(values: np.ndarray) -> list[float]:
    """Repeated values far outside the rest. Zero is never one: it may be a machine at rest."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes: list[float] = []
    for sign in (1, -1):  # the low end, then the high one
        for taken in (1, 2, 3):  # -999 and -888 may mean two kinds of missing
            ends, rest = np.split(sign * levels[::sign], [taken])
            if len(rest) < 2:
                break
            found = zip(sign * ends, counts[::sign], strict=False)
            if all(_is_code(x, n, rest[0] - sign * x, sign * rest, len(values)) for x, n in found):
                codes += (sign * ends).tolist()
                break
        counts, levels = counts[~np.isin(levels, codes)], levels[~np.isin(levels, codes)]
    return codes


def _is_code(value: float, count: int, gap: float, rest: np.ndarray, rows: int) -> bool:
    spread = abs(rest[-1] - rest[0])
    if value == 0 or count < 2:
        return False
    if _USUAL_CODE.fullmatch(f"{value:.12g}") and gap > 0.5 * spread:
        return True
    if count < 3 or len(rest) < 10:
        return False
    if value < 0 and ((value % 100 == 0 and gap > 2 * spread) or (value == -1 and rest[0] >= 1)):
        return True
    # Negative, among positive values that come nowhere near as far apart.
    if value < 0 <= rest[0] and value.is_integer():
        return bool(gap > max(10 * abs(rest[9] - rest[0]) / 9, 0.02 * spread))
    return bool(gap > 10 * spread and count < 0.2 * rows)


def find_glitches(values: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Which rows hold one of very few values far beyond the rest, or far from both neighbours."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) and np.mean(known == known[len(known) // 2]) > 0.5:
        known = known[known != known[len(known) // 2]]  # rain is no glitch for being rare
    glitches, most = np.zeros(len(values), bool), max(int(MAX_GLITCH_SHARE * len(known)), 3)
    if len(known) < 50 or np.count_nonzero(np.diff(known)) < 10:
        return glitches
    core = known[most:-most]
    # A heavy tail makes wide gaps of its own.
    heavy = np.ptp(core) > 5 * np.ptp(np.quantile(core, [0.1, 0.9]))
    for sign in (1, -1):
        ordered = (sign * known)[::sign]
        tail = ordered[-most - 1 :]
        apart = np.diff(tail) > (10 if heavy else 2) * (tail[:-1] - ordered[most])
        if apart.any():
            glitches |= np.isin(sign * values, tail[apart.argmax() + 1 :])
    steps = np.where(follows, np.diff(values), np.nan)
    sizes = np.abs(steps[~np.isnan(steps)])
    if len(sizes) >= 200 and (quantiles := np.quantile(sizes, [0.5, 0.98]))[0] > 0:
        out, back = steps[:-1], -steps[1:]
        large = np.minimum(np.abs(out), np.abs(back)) > 20 * quantiles[1]
        spikes = large & (np.abs(out - back) < 0.1 * np.abs(out))
        if not heavy and spikes.sum() <= most:
            glitches[1:-1] |= spikes
    return glitches
