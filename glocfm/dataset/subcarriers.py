"""Missing subcarriers. A value that is not finite, or zero on all of a link's antennas, is no measurement."""

import numpy as np

# Between measurements this close, a room's channel is nearly a straight line once its mean delay is removed.
WIDEST_HOLE_HZ = 5.5e6


def fill_holes(csi: np.ndarray, offsets_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Channels (S, R, antennas, K) with narrow holes interpolated, and which of (S, R, K) are then whole.

    Subcarriers that are missing throughout, such as guards, are left so. An antenna without any value gets zeros.
    """
    measured = np.isfinite(csi)
    if (absent := ~measured.any(-1, keepdims=True)).any():
        csi, measured = np.where(absent, 0, csi), measured | absent
    measured &= (measured & (csi != 0)).any(2, keepdims=True)
    if measured.all():
        return csi, measured[:, :, 0]
    order = np.argsort(offsets_hz)
    order = order[measured.any((0, 1, 2))[order]]
    sample, receiver = np.nonzero(~measured.all(2)[..., order].all(-1) & measured.any((2, 3)))
    if len(sample):
        csi, links = csi.copy(), np.ix_(np.arange(len(sample)), np.arange(csi.shape[2]), order)
        index = (sample[links[0]], receiver[links[0]], *links[1:])
        csi[index], measured[index] = interpolate(csi[index], measured[index], offsets_hz[order])
    return csi, measured.all(2)


def interpolate(
    links: np.ndarray, measured: np.ndarray, offsets_hz: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`links` and `measured` are (L, antennas, K), in order of frequency."""
    links, count, step_hz = np.where(measured, links, 0), len(offsets_hz), np.diff(offsets_hz)
    closest = np.flatnonzero(step_hz < 1.01 * step_hz.min(initial=np.inf))
    turn = (links[..., closest + 1] * links[..., closest].conj()).sum((1, 2), dtype=complex)
    radians_per_hz = np.angle(turn) / step_hz.min(initial=np.inf)

    before = np.maximum.accumulate(np.where(measured, np.arange(count), -1), -1)
    after = np.minimum.accumulate(np.where(measured, np.arange(count), count)[..., ::-1], -1)[..., ::-1]
    edges_hz = np.append(offsets_hz, np.nan)  # no neighbour, at −1 or at `count`, gives NaN
    hole = np.nonzero(~measured & (edges_hz[after] - edges_hz[before] <= WIDEST_HOLE_HZ))
    link, antenna, subcarrier = hole
    ends = np.stack([before[hole], after[hole]])
    away_hz = offsets_hz[subcarrier] - offsets_hz[ends]
    weights = np.abs(away_hz[::-1]) / np.abs(away_hz).sum(0) * np.exp(1j * radians_per_hz[link] * away_hz)
    links[hole], measured[hole] = (weights * links[link, antenna, ends]).sum(0), True
    return links, measured


def usable_parts(whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `fill_holes`' (S, R, K): the receivers (S, R) that a sample uses, and the subcarriers (S, K) they share.

    A link with under half of the best link's subcarriers would cost the others more than it adds.
    """
    counts = whole.sum(-1)
    heard = 2 * counts > counts.max(1, keepdims=True)
    return heard, (whole | ~heard[..., None]).all(1) & heard.any(1, keepdims=True)
