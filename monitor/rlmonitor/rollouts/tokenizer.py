"""Turns token ids into text, and into a readable string for each token."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlmonitor.schema.errors import BadInput

_PARTIAL = "\ufffd"  # what a decoder gives for some of a character's bytes
_LONGEST_RUN = 16


class Tokenizer:
    """Wraps a tokenizer of `transformers` or `tokenizers`. Keep one for a run: it remembers each id's text."""

    def __init__(self, tokenizer: Any) -> None:
        # The backend is 30 times faster for single tokens. In tokenizers 1, only a compiled one decodes.
        inner = getattr(tokenizer, "tokenizer", tokenizer)  # a multimodal processor holds one
        backend = getattr(inner, "backend_tokenizer", inner)
        self._backend = backend if hasattr(backend, "decode") else backend.compile()
        self._pieces: dict[int, str] = {}
        self._anchor: list[int] = []
        self._anchor_chars = 0

    @classmethod
    def load(cls, name: str) -> "Tokenizer":
        """From a tokenizer.json, a folder that holds one, or a Hub repository. No code of the model's runs."""
        path = Path(name).expanduser()
        try:
            import tokenizers
        except ImportError as error:
            raise BadInput("decoding token ids needs `tokenizers`: pip install 'rlmonitor[hub]'") from error
        try:
            if not path.exists():
                return cls(tokenizers.Tokenizer.from_pretrained(name))
            return cls(tokenizers.Tokenizer.from_file(str(path / "tokenizer.json" if path.is_dir() else path)))
        except Exception as error:  # the library raises Exception itself
            cause = " ".join(str(error).split())
            raise BadInput(
                f"{name} is not a tokenizer.json, its folder or a Hub repository with one: {cause}"
            ) from error

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        return self

    def text(self, ids: Sequence[int]) -> str:
        """Without special tokens."""
        return str(self._backend.decode([each for each in ids if each >= 0], skip_special_tokens=True))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Where tokens split a character, the first of them gets the whole text, and the others get ""."""
        for new in set(ids).difference(self._pieces):
            self._pieces[new] = self._in_context([new]) if new >= 0 else ""
        pieces = [self._pieces[each] for each in ids]
        if _PARTIAL not in "".join(pieces):
            return pieces
        end = 0
        for start in [position for position, piece in enumerate(pieces) if _PARTIAL in piece]:
            if start >= end:
                end, text = start + 1, pieces[start]
                limit = min(len(ids), start + _LONGEST_RUN)
                while text.endswith(_PARTIAL) and end < limit and _PARTIAL in pieces[end]:
                    end += 1
                    text = self._in_context(ids[start:end])
                pieces[start:end] = [text, *[""] * (end - start - 1)]
        return pieces

    def _in_context(self, ids: Sequence[int]) -> str:
        """Decodes after another token, since many decoders drop a space at the very start."""
        if not self._anchor:
            self._anchor = [next((each for each in range(2048) if self._decode([each]).isalnum()), 0)]
            self._anchor_chars = len(self._decode(self._anchor))
        return self._decode([*self._anchor, *ids])[self._anchor_chars :]

    def _decode(self, ids: list[int]) -> str:
        return str(self._backend.decode(ids, skip_special_tokens=False))
