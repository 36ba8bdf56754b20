"""A service's base URL, as a user types it."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from dppfl.errors import InputError


def is_url(text: str) -> bool:
    return text.strip().lower().startswith(("http://", "https://"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Url:
    is_secure: bool
    host: str
    port: int
    prefix: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        # The text is not quoted, since it may hold a password.
        wrong = "a service's URL is like https://ledger.example.org:8470, but this one"
        try:
            parts = urlsplit(text.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise InputError(f"{wrong} has a bad host or port") from None
        if not is_url(text) or not re.fullmatch(r"[\w.:-]+", host) or port == 0:
            raise InputError(f"{wrong} has a bad scheme, host or port")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(f"{wrong} has a user's name, a query or a fragment")
        if not re.fullmatch("[!-~]*", parts.path):
            raise InputError(f"{wrong} has a space or a letter in its path that needs escaping")
        is_secure = parts.scheme == "https"
        return cls(is_secure, host, port or (443 if is_secure else 80), parts.path.rstrip("/"))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http{'s' * self.is_secure}://{host}:{self.port}{self.prefix}"
