"""GLocFM: indoor localization from channel measurements and the geometry of the room."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`from glocfm import Locator` loads torch only when it is asked for."""
    if name != "Locator":
        raise AttributeError(name)
    from glocfm.locator import Locator

    return Locator
