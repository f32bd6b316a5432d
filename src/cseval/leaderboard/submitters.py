"""Submitters, their tokens and their upload quotas."""

import hashlib
import re
import secrets
import unicodedata

from cseval.errors import InputError
from cseval.leaderboard.schemas import ApiError, Submitter
from cseval.leaderboard.store import LeaderboardStore
from cseval.utils.text import clip_text

DEFAULT_QUOTA = 10
MAX_NAME_CHARS = 80
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


class SubmitterRepository:
    def __init__(self, store: LeaderboardStore) -> None:
        self._store = store

    def all(self) -> list[Submitter]:
        rows = self._store.fetch_rows(
            "SELECT name, quota, token_hash FROM submitters ORDER BY name"
        )
        return [Submitter(name, quota, digest is None) for name, quota, digest in rows]

    def issue(self, name: str, quota: int | None = None) -> str:
        """A new token, which can't be shown again. A revoked submitter keeps their entries."""
        name, token = validate_name(name), f"cseval_{secrets.token_urlsafe(32)}"
        if not self._store.execute_write(
            "INSERT INTO submitters VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE "
            "SET token_hash = excluded.token_hash, quota = coalesce(?, quota) "
            "WHERE token_hash IS NULL",
            *(name, _hash_token(token), DEFAULT_QUOTA if quota is None else quota, quota),
        ):
            raise InputError(f"{name} has a token. To replace it, revoke it first.")
        return token

    def revoke(self, name: str) -> None:
        self._update_column(name, "token_hash", None)

    def set_quota(self, name: str, quota: int) -> None:
        self._update_column(name, "quota", quota)

    def authenticate_token(self, token: str) -> str:
        query = "SELECT name FROM submitters WHERE token_hash = ?"
        for (name,) in self._store.fetch_rows(query, _hash_token(token.strip())):
            return str(name)
        reason = "The token is unknown or revoked." if token else "This needs a token."
        raise ApiError(401, f"{reason} The board's operator issues them.")

    def _update_column(self, name: str, column: str, value: object) -> None:
        query = f"UPDATE submitters SET {column} = ? WHERE name = ?"
        if not self._store.execute_write(query, value, validate_name(name)):
            raise InputError(f"No submitter is called {clip_text(name)!r}.")


def redact_model_path(model: str) -> str:
    """Remove the directory from the name of a local checkpoint."""
    return re.sub(r"^hf:[./~].*/(?=.)", "hf:", model)


def validate_name(name: str) -> str:
    name = validate_text(" ".join(name.split()), "name", MAX_NAME_CHARS)
    if not any(unicodedata.category(char)[0] in "LNPS" for char in name):
        raise ApiError(422, "The name is empty.")
    return name


def validate_text(text: str, field_name: str, max_chars: int) -> str:
    text = text.replace("\r\n", "\n").strip()
    if len(text) > max_chars:
        raise ApiError(422, f"The {field_name} can't be longer than {max_chars} characters.")
    for char in set(text) - {"\n", "\t"}:
        if char in _DIRECTION_MARKS or unicodedata.category(char) in ("Cc", "Cs"):
            raise ApiError(
                422, f"The {field_name} can't hold the control character U+{ord(char):04X}."
            )
    return text


def _hash_token(token: str) -> str:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
