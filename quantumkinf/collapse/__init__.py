"""The numerical check of the spectral collapse. See docs/collapse.md."""

from quantumkinf.collapse.verify import CollapseReport, verify_collapse

__all__ = ["CollapseReport", "verify_collapse"]
