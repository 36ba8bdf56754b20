"""The two ways to recover R, behind one interface."""

from functools import cache

from dppfl.protocol.v1.recovery.interface import Recovery
from dppfl.protocol.v1.recovery.paper import PaperRecovery
from dppfl.protocol.v1.recovery.summed import SummedRecovery
from dppfl_spec import Config, Profile


def recovery_for(config: Config) -> Recovery:
    return _recovery(config.profile, config.committee_size, config.threshold)


@cache
def _recovery(profile: Profile, committee_size: int, threshold: int) -> Recovery:
    kind = PaperRecovery if profile is Profile.PAPER else SummedRecovery
    return kind(committee_size, threshold)
