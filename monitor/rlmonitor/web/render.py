"""The HTML around a page's script: served, or as one file that opens offline."""

import base64
import hashlib
from functools import cache

import jinja2
import msgspec
from markupsafe import Markup

from rlmonitor.web import assets
from rlmonitor.web.pages import PAGES, Page

_SHELL = "lib/shell.js"


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("rlmonitor.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(static=f"static/{assets.version()}", pages=PAGES, **values)


def render_page(page: Page, run: str | None) -> str:
    modules = dict.fromkeys(assets.modules_of(_SHELL) + assets.modules_of(page.script))
    return render("page.html", page=page, run=run, title=page.title, modules=modules)


def render_offline(script: str, title: str, data: object) -> str:
    """`script` finds `data` as `embedded` in lib/api.js. The file's own policy forbids any request."""
    modules = dict.fromkeys(assets.modules_of(_SHELL) + assets.modules_of(script))
    imports = {name: _data_url("text/javascript", assets.with_imports(name, str)) for name in modules}
    import_map = _script_json({"imports": imports})
    return render(
        "offline.html",
        title=title,
        import_map=import_map,
        import_map_hash=base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode(),
        start=_data_url("text/javascript", f'import "{_SHELL}"; import "{script}";'),
        theme=_data_url("text/javascript", assets.files()["theme.js"]),
        styles=_data_url("text/css", assets.files()[assets.STYLES]),
        icon=_data_url("image/svg+xml", assets.files()["icon.svg"]),
        data=_script_json(data),
    )


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"


def _script_json(content: object) -> Markup:
    """With no `<`, nothing in it can end its script element."""
    return Markup(msgspec.json.encode(content).replace(b"<", rb"\u003c").decode())
