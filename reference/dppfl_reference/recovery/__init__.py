"""The two ways to recover R, behind one interface."""

from dppfl_reference.recovery.interface import Recovery
from dppfl_reference.recovery.paper import PaperRecovery
from dppfl_reference.recovery.summed import SummedRecovery
from dppfl_spec import Config, Profile


def recovery_for(config: Config) -> Recovery:
    return PaperRecovery(config) if config.profile is Profile.PAPER else SummedRecovery(config)
