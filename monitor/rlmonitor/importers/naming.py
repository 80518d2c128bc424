"""Names that come out the same at each import, so that the server knows a repeat."""

import hashlib
import re


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:15]  # 60 bits, which fit a sequence number


def run_stem(file_stem: str) -> str:
    return re.sub(r"[^\w.-]+", "_", file_stem)[:100]
