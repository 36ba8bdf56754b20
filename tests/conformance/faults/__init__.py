from tests.conformance.faults import primitives, roles

FAULTS = [*primitives.FAULTS, *roles.FAULTS]
