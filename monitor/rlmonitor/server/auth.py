"""The token check. It stands in front of every route, so a new route is closed unless it is listed here."""

import hmac
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = ("/healthz", "/login")
_OPEN_PREFIX = "/static/"
_READ_METHODS = ("GET", "HEAD")
_COOKIE_DAYS = 30
_API_PREFIXES = ("/api/", "/v1/", "/grafana", "/metrics")
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    # A page on another port of this host gets the cookie sent, and must not embed what it opens.
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Gate:
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # Browsers send a host's cookies to all its ports, so two servers on one host need two names.
        self._cookie = f"rlmonitor_{hmac.new(self._token, b'cookie name', 'sha256').hexdigest()[:8]}"
        self._session = hmac.new(self._token, b"session", "sha256").hexdigest()

    def is_token(self, offered: str) -> bool:
        return hmac.compare_digest(offered.strip().encode(errors="replace"), self._token)

    def admits(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_token(bearer):
            return True
        if not hmac.compare_digest(
            request.cookies.get(self._cookie, "").encode(errors="replace"), self._session.encode()
        ):
            return False
        # A page on another port of this host gets the cookie sent too, but can't set a header without our consent.
        return request.method in _READ_METHODS or request.headers.get("x-requested-with") == "rlmonitor"

    def sign_in(self, request: Request, destination: str) -> Response:
        response = RedirectResponse(destination, status_code=303)
        secure = request.url.scheme == "https"
        response.set_cookie(
            self._cookie, self._session, max_age=_COOKIE_DAYS * 86400, httponly=True, samesite="lax", secure=secure
        )
        return response


class TokenCheck:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_SECURITY_HEADERS]}
            await send(message)

        answer = self._answer_instead(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_secured)

    def _answer_instead(self, request: Request) -> Response | None:
        """Redirects are relative, so that they work behind a path prefix."""
        path = request.scope["path"]
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        root = "../" * (path.count("/") - 1) or "./"
        here = quote(path.lstrip("/")) + (f"?{rest}" if rest else "")
        if request.method == "GET" and self._gate.is_token(request.query_params.get("token", "")):
            return self._gate.sign_in(request, root + here)
        if path in _OPEN_PATHS or path.startswith(_OPEN_PREFIX) or self._gate.admits(request):
            return None
        is_browser = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        if is_browser and not path.startswith(_API_PREFIXES):
            return RedirectResponse(f"{root}login" + (f"?{urlencode({'next': here})}" if here else ""), 303)
        detail = (
            "this needs the server's token, as `Authorization: Bearer TOKEN`. It is in the file `token` in its home"
        )
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
