"""An agent's state held in numba's own form.

Converting the state's arrays at every call from Python would cost five times as much as a slot.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from quantumkinf.base.jit import compiled


@structref.register
class HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    pass


structref.define_proxy(Handle, HandleType, ["state"])


@compiled
def new_handle(state: Any) -> Handle:
    return Handle(state)
