"""The capability and the name of a gated call, which a running agent needs as well as the checker."""

from kavach.check.built_in import traits_of
from kavach.check.symbols import Dispatch, Function


def capability_of(function: Function) -> str | None:
    """`Fs.read`, `Payments`; None unless a call of this function passes an agent's gate."""
    if function.dispatch is Dispatch.CAPABILITY and function.owner:
        return function.owner.name
    if function.dispatch is Dispatch.NATIVE and function.uses and traits_of(function.uses[0].name).is_gated:
        return function.uses[0].name
    return None


def call_name(function: Function) -> str:
    """As the gate, the audit log and rules name it: `Fs.write_text`, `Payments.refund`."""
    method = "ask" if function.qualified == "std.ai.stream" else function.name
    return f"{(capability_of(function) or '').partition('.')[0]}.{method}"
