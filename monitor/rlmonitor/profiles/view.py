"""What a page shows of a profile."""

from typing import Any

import msgspec

from rlmonitor.profiles.results import Memory, Timeline, Total
from rlmonitor.profiles.sharing import Profile
from rlmonitor.profiles.summaries import RoleKernels, StageSummary, inner_ranges, kernels_by_role, outer_stages


class ProfileView(msgspec.Struct):
    """The times in `result` count from `origin_ns`, since a browser's numbers can't hold epoch nanoseconds."""

    name: str
    kind: str
    origin_ns: int
    result: Any
    stages: list[StageSummary]
    ranges: list[Total]
    roles: list[RoleKernels]


def view_of(profile: Profile) -> ProfileView:
    result, origin = profile.result, 0
    captures = result.captures if isinstance(result, Timeline) else []
    if isinstance(result, Timeline):
        origin = result.start_ns
    elif isinstance(result, Memory):
        origin = min((device.start_ns for device in result.devices), default=0)
    summaries = outer_stages(captures), inner_ranges(captures), kernels_by_role(captures)
    return ProfileView(profile.name, result.kind, origin, _since(origin, result), *summaries)


def _since(origin: int, value: Any, *, is_time: bool = False) -> Any:
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value).items()
        return msgspec.structs.replace(
            value, **{name: _since(origin, each, is_time=name.endswith("_ns")) for name, each in fields}
        )
    if isinstance(value, list) and value and (is_time or isinstance(value[0], msgspec.Struct)):
        return [_since(origin, each, is_time=is_time) for each in value]
    return value - origin if is_time and isinstance(value, int) else value
