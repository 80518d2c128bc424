"""The profiles that are attached to a run. They are notes: one lists them, and each has one for its content."""

from sqlite3 import Connection

import msgspec

from rlmonitor.schema.errors import Conflict, NotFound
from rlmonitor.schema.limits import MIB
from rlmonitor.store.notes import read_note, write_note

MOST_PROFILES = 100
BYTES_IN_ALL = 256 * MIB
_LIST = "profiles"


class Attached(msgspec.Struct):
    id: str  # a hash of the result
    kind: str
    name: str
    covers: str
    skipped: int
    bytes: int
    attached_ns: int


def list_profiles(database: Connection) -> list[Attached]:
    """Newest first."""
    return read_note(database, _LIST, list[Attached]) or []


def find_profile(database: Connection, profile_id: str) -> Attached | None:
    return next((each for each in list_profiles(database) if each.id == profile_id), None)


def require_profile(database: Connection, profile_id: str) -> None:
    if not find_profile(database, profile_id):
        raise NotFound(f"this run has no profile {profile_id!r}")


def require_room(database: Connection, new: Attached) -> None:
    listed = [new, *list_profiles(database)]
    if len(listed) > MOST_PROFILES or sum(each.bytes for each in listed) > BYTES_IN_ALL:
        raise Conflict(
            f"a run holds at most {MOST_PROFILES} profiles, and {BYTES_IN_ALL / MIB:g} MiB of them: "
            "remove some on its Profiles tab"
        )


def read_profile(database: Connection, profile_id: str) -> msgspec.Raw:
    require_profile(database, profile_id)
    return read_note(database, _content(profile_id), msgspec.Raw) or msgspec.Raw()


def add_profile(database: Connection, new: Attached, content: msgspec.Raw) -> None:
    write_note(database, _content(new.id), content)
    write_note(database, _LIST, [new, *list_profiles(database)])


def remove_profile(database: Connection, profile_id: str) -> None:
    database.execute("DELETE FROM notes WHERE name = ?", (_content(profile_id),))
    write_note(database, _LIST, [each for each in list_profiles(database) if each.id != profile_id])


def _content(profile_id: str) -> str:
    return f"profile/{profile_id}"
