"""What the GLocFM+ weights are known to handle. Anything else is refused by name."""

import numpy as np

from common.errors import InputError, blaming
from glocfm.dataset.scene import Scene

MOST_RECEIVERS, LARGEST_SIDE, FEWEST_ANTENNAS, FEWEST_SUBCARRIERS = 8, 8, 2, 8
CARRIER_GHZ, BANDWIDTH_MHZ, SPACING_WAVELENGTHS = (2.4, 6.0), (15, 160), (0.25, 0.6)
WIDEST_M, HIGHEST_M = 20.0, 8.0
MARGIN_M = 0.5  # for the thickness of walls, and a scan's noise


def check_radio(scene: Scene) -> None:
    radio = scene.radio
    ranges = {
        "the number of receivers": (len(scene.receivers), (1, MOST_RECEIVERS)),
        "the carrier in GHz": (radio.carrier_hz / 1e9, CARRIER_GHZ),
        "the bandwidth in MHz": (radio.bandwidth_hz / 1e6, BANDWIDTH_MHZ),
    }
    for number, array in enumerate(scene.mixed_arrays or [radio.array], 1):
        whose = f"receiver {number}'s" if scene.mixed_arrays else "the array's"
        ranges |= {
            f"{whose} rows": (array.rows, (1, LARGEST_SIDE)),
            f"{whose} cols": (array.cols, (1, LARGEST_SIDE)),
            f"{whose} number of antennas": (len(array), (FEWEST_ANTENNAS, LARGEST_SIDE**2)),
            f"{whose} spacing_wavelengths": (array.spacing_wavelengths, SPACING_WAVELENGTHS),
        }
    for name, (value, (low, high)) in ranges.items():
        if not low <= value <= high:
            raise InputError(f"{name} is {value:g}, but GLocFM+ supports {low:g} to {high:g}")
    offsets = np.sort(radio.offsets_hz)
    if len(offsets) < FEWEST_SUBCARRIERS or np.ptp(offsets) < 10e6:
        raise InputError(f"GLocFM+ needs at least {FEWEST_SUBCARRIERS} subcarriers that span 10 MHz or more")
    # Evenly spaced subcarriers cannot tell delays apart that differ by the inverse of their spacing.
    if np.diff(offsets).min() > 5.5e6:
        raise InputError("the subcarriers lie more than 5 MHz apart, which leaves ranges ambiguous")


def check_room(scene: Scene) -> None:
    headings = np.radians(np.arange(0, 180, 2))
    widths = np.ptp(scene.cloud[:, :2] @ np.array([np.cos(headings), np.sin(headings)]), axis=0).reshape(
        2, -1
    )
    length, height = widths[:, widths.prod(0).argmin()].max(), np.ptp(scene.cloud[:, 2])
    if length > WIDEST_M + MARGIN_M:
        raise InputError(f"the room is {length:.1f} m across, but GLocFM+ supports up to {WIDEST_M:g} m")
    if height > HIGHEST_M + MARGIN_M:
        raise InputError(
            f"the room is {height:.1f} m high, but GLocFM+ supports up to {HIGHEST_M:g} m; is z up?"
        )


def check_supported(scene: Scene, source: str) -> None:
    with blaming(source):
        check_radio(scene)
        check_room(scene)


def check_one_array(scene: Scene, source: object) -> None:
    """For every other method."""
    if scene.mixed_arrays:
        raise InputError(f"{source}: the receivers have different arrays, which only GLocFM+ takes")
