"""Where a request goes, which key goes with it, and keeping that key out of everything else."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable

from yarl import URL

from cseval.core.model_spec import ModelSpec
from cseval.errors import InputError
from cseval.providers.secrets import REDACTED, find_secrets
from cseval.utils.text import clip_text, replace_surrogates

# For each provider: the variable for its address, the default address, the variable for its key.
_VENDORS = {
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "ollama": ("OLLAMA_HOST", "http://127.0.0.1:11434", "OLLAMA_API_KEY"),
}
# A placeholder key such as "none" must not be redacted from an answer or an address.
MIN_REAL_KEY_LENGTH = 16
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1?|0\.0\.0\.0")
_OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Endpoint:
    def __init__(
        self, address: str, key_env: str, proxy: str | None, secrets: Iterable[str] = ()
    ) -> None:
        full_url = _parse_url(address, "base URL")
        self.url = full_url.with_user(None)
        self.key_env = key_env
        self.key = _read_header_variable(key_env)
        if self.key and _encode_basic_auth(full_url):
            raise InputError(f"Give credentials in the base URL or in {key_env}, not in both.")
        self.headers = (
            {"Authorization": f"Basic {_encode_basic_auth(full_url)}"}
            if _encode_basic_auth(full_url)
            else {}
        )
        proxy = proxy or _find_proxy(self.url)
        self.proxy = (
            _parse_url(proxy if "://" in proxy else f"//{proxy}", "proxy") if proxy else None
        )

        # Any part of a query but Azure's version may be a credential.
        public = {name: value for name, value in full_url.query.items() if name == "api-version"}
        sensitive = [
            *secrets,
            *full_url.query.values(),
            *re.findall("=([^&]*)", full_url.raw_query_string),
        ]
        for url in filter(None, (full_url, self.proxy)):
            sensitive += [
                url.password or url.user or "",
                url.raw_password or "",
                _encode_basic_auth(url),
            ]
        self._secrets = sorted({self.key, *sensitive} - set(public.values()), key=len, reverse=True)
        self.label = self.redact_text(str(self.url.with_query(public)), MIN_REAL_KEY_LENGTH).rstrip(
            "/"
        )

    def redact_text(self, text: str, min_length: int = 4) -> str:
        for secret in self._secrets:
            if len(secret) >= min_length:
                text = text.replace(secret, REDACTED)
        return text

    def quote_text(self, text: str) -> str:
        """A server's text as it may appear in an error message."""
        return clip_text(replace_surrogates(self.redact_text(text)), 400)

    @property
    def is_openai(self) -> bool:
        """Whether OpenAI or Azure serves it, and not a compatible server."""
        return (self.url.host or "").endswith((".openai.com", ".azure.com"))

    @property
    def key_advice(self) -> str:
        if self.key:
            return f"The key came from {self.key_env}."
        if self.key_env.startswith("CSEVAL_"):
            return (
                f"No key was sent. With a base URL the key comes from {self.key_env}, or the "
                "variable that --api-key-env names, so that a vendor's key can't reach another "
                "host by accident."
            )
        return f"No key was sent: set {self.key_env or 'api_key_env'}."


def resolve_endpoints(spec: ModelSpec, key_env: str) -> list[Endpoint]:
    if spec.api_key_env and not os.environ.get(spec.api_key_env):
        # The name is not repeated, in case it is the key itself.
        raise InputError("The environment variable that --api-key-env names is not set.")
    secrets = list(find_secrets(spec.extra))
    if spec.base_urls:
        key_env = key_env if spec.api_key_env is None else spec.api_key_env
        urls = dict.fromkeys(spec.base_urls)
        return [Endpoint(url, key_env, spec.proxy, secrets) for url in urls]
    vendor = spec.provider.partition("-")[0]  # openai-responses and openai-completions too
    address_env, default_address, vendor_key_env = _VENDORS[vendor]
    address = os.environ.get(address_env) or default_address
    if spec.provider == "ollama":
        address = _parse_ollama_host(address)
    if spec.provider == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        vendor_key_env = (
            vendor_key_env if os.environ.get(vendor_key_env) else "ANTHROPIC_AUTH_TOKEN"
        )
    key_env = vendor_key_env if spec.api_key_env is None else spec.api_key_env
    endpoint = Endpoint(address, key_env, spec.proxy, secrets)
    if vendor == "openai":
        for header, variable in _OPENAI_ACCOUNT.items():
            if value := _read_header_variable(variable):
                endpoint.headers[header] = value
    if address == default_address and spec.provider != "ollama" and key_env and not endpoint.key:
        raise InputError(
            f"{spec.name} needs a key: set {vendor_key_env}. For another server, give its address "
            "with --base-url (or --judge-base-url, --extractor-base-url)."
        )
    return [endpoint]


def _read_header_variable(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds characters that can't be sent in a header.")
    return value


def _parse_ollama_host(host: str) -> str:
    """OLLAMA_HOST as Ollama reads it. Without a scheme, the host or the port may be left out."""
    host = host.strip("\"' ")
    if "://" in host:
        return host
    authority, slash, path = host.partition("/")
    if authority.count(":") > 1 and "[" not in authority:
        authority = f"[{authority}]"
    name, port = authority.rsplit(":", 1) if re.search(r":\d*$", authority) else (authority, "")
    return f"http://{name or '127.0.0.1'}:{port or 11434}{slash}{path}"


def _find_proxy(url: URL) -> str | None:
    if _LOOPBACK.fullmatch(url.host or ""):
        return None
    from urllib.request import getproxies, proxy_bypass  # slow to import

    if proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxies = getproxies()
    return proxies.get(url.scheme) or proxies.get("all")


def _encode_basic_auth(url: URL) -> str:
    """The credentials in a URL as they are sent, or nothing."""
    pair = f"{url.user or ''}:{url.password or ''}"
    return b64encode(pair.encode()).decode() if pair != ":" else ""


def _parse_url(address: str, parameter: str) -> URL:
    try:
        url = URL(f"http:{address}" if address.startswith("//") else address.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"The {parameter} must look like http://HOST:PORT/... or https://HOST/...")
    return url
