"""What the vehicle can do, whatever the rules ask."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """All positive, in SI units. The vehicle never reverses."""

    braking: float = 8.0
    acceleration: float = 4.0
    turning_radius: float = 5.0
    grip: float = 9.0
    """The bound on longitudinal and lateral acceleration together."""
