"""The one table of what Python provides. Checking, `explain`, hover and the manual read it; `energy` implements it.

A type is a unit ("m", "m/s", "1"...), "formula", "flag" (a formula whose margin is infinite, with no gradient), a key
of `FIELDS`, or `ANY`: one unit, the same wherever it appears in a signature.
"""

from dataclasses import dataclass

ANY = "U"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None = None
    """In the language's own syntax."""
    constant: bool = False
    """It must be known before any scene is."""


@dataclass(frozen=True)
class Primitive:
    name: str
    parameters: tuple[Parameter, ...] | None
    """None for a name that is written without parentheses."""
    result: str
    """A type, or one derived from `ANY`: "U/s", "U^0.5", "U/s^deriv" (`deriv` is a parameter)."""
    doc: str
    variadic: bool = False
    """The last parameter may repeat."""


COLLECTIONS = {
    "agents": "agent",
    "vehicles": "agent",
    "pedestrians": "agent",
    "cyclists": "agent",
    "lights": "light",
    "stop_signs": "line",
    "crosswalks": "crosswalk",
}
"""What a quantifier can range over, and the type of its members."""

SUPERTYPES = {"light": ("line",), "crosswalk": ("line", "area"), "lane": ("area",), "flag": ("formula",)}

_POSE = {"x": "m", "y": "m", "heading": "rad", "speed": "m/s"}
_MOTION = {"accel": "m/s^2", "jerk": "m/s^3", "lat_accel": "m/s^2", "yaw_rate": "rad/s"}
FIELDS: dict[str, dict[str, str]] = {
    "agent": _POSE | _MOTION | {"length": "m", "width": "m"},
    "path": _POSE,
    "lane": {"width": "m", "heading": "rad", "speed_limit": "m/s"},
    "line": {},
    "light": {},
    "crosswalk": {},
    "area": {},
}
"""The unit of each field. A lane's fields are read where the ego is; an unknown speed limit is infinite."""

_X = Parameter("x", ANY)
_Y = Parameter("y", ANY)
_A = Parameter("a", "agent")
_P = Parameter("p", "formula")
_OF = Parameter("of", "agent", "ego")
_ANGLE = Parameter("angle", "rad")

_TABLE = (
    Primitive("ego", None, "agent", "The vehicle that is being steered."),
    Primitive("time", None, "s", "Seconds from now."),
    Primitive(
        "route", None, "lane", "The scene's route. By default the ego's lane, and the straightest way on from it."
    ),
    Primitive("lane", None, "lane", "The lane that holds the ego's centre; where several do, one that runs its way."),
    Primitive("left_lane", None, "lane", "The lane to the left of the route, fixed at t = 0."),
    Primitive("right_lane", None, "lane", "The lane to the right of the route, fixed at t = 0."),
    Primitive("road_margin", None, "m", "How far the ego's worst corner is inside the drivable area."),
    Primitive("abs", (_X,), ANY, "Absolute value."),
    Primitive("min", (_X, _Y), ANY, "The least of its arguments.", variadic=True),
    Primitive("max", (_X, _Y), ANY, "The greatest of its arguments.", variadic=True),
    Primitive("hypot", (_X, _Y), ANY, "The length of the vector (x, y)."),
    Primitive("sqrt", (_X,), "U^0.5", "Square root; 0 below 0."),
    Primitive("sin", (_ANGLE,), "1", "Sine."),
    Primitive("cos", (_ANGLE,), "1", "Cosine."),
    Primitive("wrap", (_ANGLE,), "rad", "The same angle, between -180 and 180 degrees."),
    Primitive("rate", (_X,), "U/s", "Change per second since the previous sample."),
    Primitive("mean", (_X,), ANY, "The mean over the plan's rows, leaving out any where x is unknown (infinite)."),
    Primitive("lowest", (_X,), ANY, "The least value over the plan's rows."),
    Primitive("highest", (_X,), ANY, "The greatest value over the plan's rows."),
    Primitive("initial", (_X,), ANY, "The value at t = 0."),
    Primitive("final", (_X,), ANY, "The value at the plan's last row."),
    Primitive(
        "savgol",
        (
            _X,
            Parameter("window", "s", constant=True),
            Parameter("order", "1", constant=True),
            Parameter("deriv", "1", "0", constant=True),
        ),
        "U/s^deriv",
        "A Savitzky-Golay filter of x over the plan's rows, or its derivative, as scipy computes it.",
    ),
    Primitive("given", (_P,), "flag", "Whether p is true, as a flag: guidance cannot push on it."),
    Primitive("previous", (_P,), "formula", "p, one sample earlier; true at the first sample."),
    Primitive(
        "clearance",
        (_A, _OF, Parameter("after", "s", "0 s", constant=True)),
        "m",
        "Signed distance between two boxes; with `after`, once both have kept their velocity for that long.",
    ),
    Primitive("swept_clearance", (_A,), "m", "The ego's least clearance from a since the previous sample."),
    Primitive(
        "braking_clearance",
        (_A,),
        "m",
        "The ego's least clearance from a if it brakes fully along the route after the plan; infinite if a is behind.",
    ),
    Primitive("gap", (_A, _OF), "m", "From the front bumper of `of` to the rear bumper of a, along the route."),
    Primitive("ahead", (_A, _OF), "flag", "Whether a is further along the route than `of`, and overlaps it sideways."),
    Primitive("offset", (Parameter("lane", "lane"), _OF), "m", "Distance to the left of a lane's centreline."),
    Primitive("progress", (_OF,), "m", "Distance along the route from where the ego is at t = 0."),
    Primitive(
        "distance_to",
        (Parameter("line", "line"), _OF),
        "m",
        "From the front bumper to a line, along the route; negative once past, infinite if it is not on the route.",
    ),
    Primitive("overlaps", (_A, Parameter("area", "area")), "flag", "Whether a's box is partly on a lane or crosswalk."),
    Primitive("red", (Parameter("light", "light"),), "flag", "Whether the light is red."),
)
PRIMITIVES = {primitive.name: primitive for primitive in _TABLE}
