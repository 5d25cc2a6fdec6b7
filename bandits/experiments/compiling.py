"""Moved to `quantumkinf.base.jit`."""

from quantumkinf.base.jit import Function, compiled, jitable, on_compile

__all__ = ["Function", "compiled", "jitable", "on_compile"]
