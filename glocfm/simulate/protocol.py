"""What the generated datasets contain."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    seed: int = 2027
    train: int = 177
    val: int = 22
    test: int = 22
    transmitters: int = 128
    receivers: int = 4
    smallest: tuple[float, float, float] = (4.0, 3.5, 2.5)
    largest: tuple[float, float, float] = (9.0, 7.0, 3.2)
    carriers_hz: tuple[float, ...] = (3.5e9,)
    rays: int = 10_000
    kept_paths: int = 64

    def indices(self, split: str) -> range:
        """Room numbers. The test rooms come first, so a larger training split leaves them as they are."""
        start = {"test": 0, "val": self.test, "train": self.test + self.val}[split]
        return range(start, start + getattr(self, split))


@dataclass(frozen=True)
class Overhead(Protocol):
    """The receivers hang from the ceiling, and look down."""

    val: int = 0
    test: int = 0
    transmitters: int = 64
    receivers: int = 6
    carriers_hz: tuple[float, ...] = (2.4e9, 3.5e9, 5.2e9, 6.0e9)


PROTOCOLS = {
    "rooms": Protocol(),
    # More receivers, larger rooms and other carriers, for the weights that `locate` uses.
    "wide": Protocol(
        seed=2028,
        train=48,
        val=6,
        test=0,
        transmitters=64,
        receivers=8,
        smallest=(6.0, 3.0, 2.5),
        largest=(20.0, 12.0, 4.5),
        carriers_hz=(2.4e9, 3.5e9, 5.2e9, 6.0e9),
    ),
    "ceilings": Overhead(seed=2029, train=32, largest=(12.0, 9.0, 3.6)),
    "halls": Overhead(seed=2030, train=12, smallest=(8.0, 6.0, 4.0), largest=(20.0, 16.0, 8.0)),
}
# The protocols that each dataset's training rooms come from.
DATASETS = {"rooms": ("rooms",), "wide": tuple(PROTOCOLS)}
