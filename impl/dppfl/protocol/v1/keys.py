"""Where a task's state lives. The keys are normative, so they are the spec's own."""

from dppfl_spec.v1.keys import Keys

__all__ = ["Keys"]
