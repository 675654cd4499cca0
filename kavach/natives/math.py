"""`std.math`. NaN and infinity pass through, where Python would raise."""

import math

from kavach.natives.registry import native


@native("std.math.sqrt")
def sqrt(x: float) -> float:
    return math.nan if x < 0 else math.sqrt(x)


@native("std.math.floor")
def floor(x: float) -> float:
    return float(math.floor(x)) if math.isfinite(x) else x


@native("std.math.ceil")
def ceil(x: float) -> float:
    return float(math.ceil(x)) if math.isfinite(x) else x


@native("std.math.round")
def round_away(x: float) -> float:
    fraction, whole = math.modf(x)  # exact, where adding 0.5 would round
    return whole + (math.copysign(1.0, x) if abs(fraction) >= 0.5 else 0.0)
