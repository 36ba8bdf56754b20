"""The two ways to recover R, behind one interface."""

from dppfl_reference.v1.recovery.interface import Recovery
from dppfl_reference.v1.recovery.paper import PaperRecovery
from dppfl_reference.v1.recovery.summed import SummedRecovery
from dppfl_spec import Config, Profile


def recovery_for(config: Config) -> Recovery:
    return PaperRecovery(config) if config.profile is Profile.PAPER else SummedRecovery(config)
