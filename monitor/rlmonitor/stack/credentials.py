"""The generated passwords, and the files through which the programs get them.

`python -m rlmonitor.stack.credentials FOLDER` writes those files for containers.
"""

import sys
from pathlib import Path, PurePath

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.stack.files import as_yaml, write_private
from rlmonitor.stack.programs import ALERTMANAGER, PROGRAMS, PROMETHEUS, Program

USER = "admin"
TOKEN_FILE = "token"
_BCRYPT_ROUNDS = 4  # the fewest: 256 random bits need no stretching
_BCRYPT_BYTES = 72


def password_file(program: Program) -> str:
    """Its name, both in the home and in the folder of secrets."""
    return f"{program.name}-password"


def password(home: Home, program: Program) -> str:
    return home.secret(password_file(program))


def web_config_file(program: Program) -> str:
    return f"{program.name}-web.yml"


def basic_auth(program: Program, secrets: PurePath) -> dict[str, object]:
    return {"basic_auth": {"username": USER, "password_file": str(secrets / password_file(program))}}


def bearer_auth(secrets: PurePath) -> dict[str, object]:
    """Bearer is the documented default, but the HTTP discovery of Prometheus 2.42 does not fill it in."""
    return {"authorization": {"type": "Bearer", "credentials_file": str(secrets / TOKEN_FILE)}}


def write_secrets(home: Home, folder: Path) -> None:
    """Copies, because the token may come from the environment, and containers don't see the home."""
    import bcrypt

    files = {TOKEN_FILE: home.token(), **{password_file(program): password(home, program) for program in PROGRAMS}}
    for program in (PROMETHEUS, ALERTMANAGER):
        plain = password(home, program).encode()
        if len(plain) > _BCRYPT_BYTES:
            raise BadInput(f"the password in {home.root / password_file(program)} is over {_BCRYPT_BYTES} bytes long")
        hashed = bcrypt.hashpw(plain, bcrypt.gensalt(_BCRYPT_ROUNDS)).decode()
        files[web_config_file(program)] = as_yaml({"basic_auth_users": {USER: hashed}})
        files[f"{program.name}-client.yml"] = as_yaml(basic_auth(program, folder))  # for promtool and amtool
    write_private(folder, files)


if __name__ == "__main__":
    write_secrets(Home(), Path(sys.argv[1]).absolute())
