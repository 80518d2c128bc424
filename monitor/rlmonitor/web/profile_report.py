"""A profile as one file that opens offline."""

from rlmonitor.profiles.sharing import Profile
from rlmonitor.profiles.view import view_of
from rlmonitor.web.render import render_offline


def render_profile(profile: Profile) -> str:
    title = f"{profile.result.kind.capitalize()} of {profile.name}"
    return render_offline("pages/profile_report.js", title, view_of(profile))
