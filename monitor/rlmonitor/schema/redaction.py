"""Finds secrets by their look, and by the name that they are kept under."""

import re

REDACTED = "[redacted]"

_SECRET_NAME = (
    r"(?:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|passw(?:or)?d|(?:access|auth|api|hf|rlmonitor)[_-]?token)"
)
# What group 1 of a pattern matches stays: the rest is the secret.
_SECRET_TEXT = re.compile(
    r"(://)[^/\s@]+(?=@)"
    rf"|(?i:({_SECRET_NAME}[\"']?\s*[=:]\s*[\"']?|--{_SECRET_NAME}\s+|--token[= ]|[?&](?:token|key|sig|signature)=))"
    r"[^\s\"'&,}]+"
    r"|(\b(?:Bearer|Basic) )(?![a-z]+\b)[\w.~+/=-]{12,}"
    r"|(hooks\.slack\.com/services/|/bot/v2/hook/)[\w/-]+"
    r"|\b(?:hf_[A-Za-z0-9]{20,}|sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[a-z]-[\w-]{10,}|wandb_v1_\w{20,})"
    r"|\bAKIA[A-Z0-9]{16}\b"
)
_ALWAYS_SECRET = {"password", "passwd", "pwd", "passphrase", "secret", "secrets", "credential", "credentials", "apikey"}
_SECRET_AT_END = {"token", "auth", "authorization", "cookie", "webhook", "dsn", "pass", "headers"}
_KINDS_OF_SECRET_KEY = {"api", "access", "private", "license", "auth", "wandb", "ssh", "signing", "account"}
_KINDS_OF_MODEL_TOKEN = {
    "eos",
    "bos",
    "pad",
    "unk",
    "sep",
    "cls",
    "mask",
    "stop",
    "start",
    "end",
    "image",
    "video",
    "per",
}


def redact_text(text: str) -> str:
    return _SECRET_TEXT.sub(lambda match: "".join(filter(None, match.groups())) + REDACTED, text)


def names_a_secret(name: str) -> bool:
    """True for `hf_token` and `WANDB_API_KEY`; false for `eos_token`, `max_tokens` and `prompt_key`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    before, last = ["", "", *words][-2:]
    if last == "token" and before in _KINDS_OF_MODEL_TOKEN:
        return False
    if last in ("key", "keys") and (name.isupper() or before in _KINDS_OF_SECRET_KEY):
        return True
    return last in _SECRET_AT_END or "webhook" in words or not _ALWAYS_SECRET.isdisjoint(words)
