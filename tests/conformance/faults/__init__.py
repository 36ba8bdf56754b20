from tests.conformance.faults import in_depth, primitives, roles

FAULTS = [*primitives.FAULTS, *roles.FAULTS, *in_depth.FAULTS]
