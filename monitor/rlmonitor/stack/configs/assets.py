"""The dashboards and rules that ship in the package."""

from urllib.parse import quote

from rlmonitor.stack.configs.wiring import ASSETS
from rlmonitor.stack.rules.model import SERVER


def asset_files(server_url: str) -> dict[str, str]:
    """By relative path, with links that lead to `server_url`."""
    link = quote(server_url.rstrip("/"), safe=":/%[]")  # so that it needs no escaping in JSON, YAML or a template
    return {
        path.relative_to(ASSETS).as_posix(): path.read_text(encoding="utf-8").replace(SERVER, link)
        for pattern in ("dashboards/*.json", "rules/*.yml")
        for path in ASSETS.glob(pattern)
    }
