"""The home: the folder that holds a user's runs, spools, settings and token."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from rlmonitor.schema.errors import BadInput


class Home:
    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root or os.environ.get("RLMONITOR_HOME") or "~/.rlmonitor").expanduser().absolute()
        self.config = self.root / "config.yaml"
        self.runs = self.root / "runs"
        self.office = self.root / "alerts.sqlite"
        self.spools = self.root / "spool"
        self.logs = self.root / "logs"
        self.server_lock = self.root / "server.lock"
        self.server_record = self.root / "server.json"

    def create(self, *folders: Path) -> None:
        """Makes the home and the given folders in it, for their owner alone."""
        for folder in (self.root, *folders):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def token(self) -> str:
        token = os.environ.get("RLMONITOR_TOKEN", "").strip() or self.secret("token")
        if not (token.isascii() and token.isprintable()):
            raise BadInput("the token must be one line of ASCII text")
        return token

    def secret(self, name: str) -> str:
        """The content of a file that only its owner can read, made on first use."""
        path = self.root / name
        if not path.exists():
            self.create()
            # Linking a whole file into place lets exactly one of several racing processes win.
            with tempfile.NamedTemporaryFile("w", dir=self.root) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.link(draft.name, path)
        if secret := path.read_text(encoding="utf-8-sig").strip():
            return secret
        raise BadInput(f"{path} is empty: delete it to get a new one")
