"""POST requests to one endpoint, through libcurl, which takes half of aiohttp's CPU time."""

import re
import ssl
from collections.abc import Callable, Mapping
from typing import Any

import pycurl
from yarl import URL

from cseval import __version__
from cseval.errors import ModelError
from cseval.providers.endpoint import Endpoint
from cseval.providers.protocol import RetryableError

_CONTENT_TYPE = re.compile(r"\ncontent-type:[ \t]*([^;\s]*)", re.I)
_UNTRUSTED_CODES = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)
# Only connecting has a timeout here. The model client times the reply.
_UNREACHABLE_CODES = (
    pycurl.E_COULDNT_RESOLVE_PROXY,
    pycurl.E_COULDNT_RESOLVE_HOST,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_OPERATION_TIMEDOUT,
    pycurl.E_SSL_CONNECT_ERROR,
)


class HttpResponse:
    """The head of a response, as it is once the body's first chunk has arrived."""

    def __init__(self) -> None:
        self.status = 0
        self.content_type = ""
        self._head = ""

    def parse_head(self, lines: list[bytes]) -> None:
        # A proxy's answer to CONNECT, or a 1xx response, comes before the real one.
        self._head = b"".join(lines).decode("latin-1").rpartition("\nHTTP/")[2]
        self.status = int(self._head.split(None, 2)[1])
        match = _CONTENT_TYPE.search(self._head)
        self.content_type = match[1].lower() if match else ""

    @property
    def headers(self) -> Mapping[str, str]:
        """With names in lower case. Parsed on demand, since a successful response needs none."""
        fields = (line.partition(":") for line in self._head.split("\n")[1:])
        return {name.lower(): value.strip() for name, colon, value in fields if colon}


class _Receiver:
    """The callbacks of one handle, which are set once for all its transfers."""

    target: tuple[HttpResponse, Callable[[bytes], bool]]

    def __init__(self) -> None:
        self.head_lines: list[bytes] = []
        # An exception can't pass through libcurl, so it is raised after the transfer.
        self.errors: list[Exception | None] = []

    def write_chunk(self, chunk: bytes) -> int:
        try:
            response, on_chunk = self.target
            if not response.status:
                response.parse_head(self.head_lines)
            if on_chunk(chunk):
                return len(chunk)
            self.errors.append(None)
        except Exception as error:
            self.errors.append(error)
        return 0


class HttpTransport:
    """Redirects are never followed, since that would send the API key to another host."""

    def __init__(
        self, multi: pycurl.AsyncCurlMulti, endpoint: Endpoint, url: URL, headers: Mapping[str, str]
    ) -> None:
        self._multi, self._endpoint = multi, endpoint
        self._idle_handles: list[tuple[pycurl.Curl, _Receiver]] = []
        trusted = ssl.get_default_verify_paths()  # which follows SSL_CERT_FILE and SSL_CERT_DIR
        self._options: dict[int, Any] = {
            pycurl.URL: str(url),
            # The empty Expect saves a round trip on large bodies.
            pycurl.HTTPHEADER: [
                *(f"{name}: {value}" for name, value in headers.items()),
                "Expect:",
            ],
            pycurl.USERAGENT: f"cseval/{__version__}",
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            pycurl.ACCEPT_ENCODING: "gzip, deflate",
            # Endpoint has chosen the proxy, so libcurl must not consult the environment again.
            pycurl.PROXY: str(endpoint.proxy or ""),
            pycurl.NOPROXY: "",
            pycurl.CAINFO: trusted.cafile,
            pycurl.CAPATH: trusted.capath,
            pycurl.PROXY_CAINFO: trusted.cafile,
            pycurl.PROXY_CAPATH: trusted.capath,
            pycurl.CONNECTTIMEOUT: 10,
            # A model may think for longer than a NAT keeps an idle connection.
            pycurl.TCP_KEEPALIVE: 1,
            pycurl.NOSIGNAL: 1,
        }

    async def post_body(
        self, body: bytes, response: HttpResponse, on_chunk: Callable[[bytes], bool]
    ) -> None:
        """`on_chunk` gets each piece of the body. It stops the transfer by returning False."""
        handle, receiver = self._idle_handles.pop() if self._idle_handles else self._create_handle()
        handle.setopt(pycurl.POSTFIELDS, body)
        receiver.target = response, on_chunk
        try:
            await self._multi.add_handle(handle)
        except pycurl.error as error:
            errors = receiver.errors
            if failure := errors[0] if errors else self._convert_error(handle, *error.args):
                raise failure from None
        else:
            if not response.status:  # the body is empty
                response.parse_head(receiver.head_lines)
            receiver.head_lines.clear()
            self._idle_handles.append((handle, receiver))
        finally:
            del receiver.target

    def _create_handle(self) -> tuple[pycurl.Curl, _Receiver]:
        handle, receiver = pycurl.Curl(), _Receiver()
        handle.setopt(pycurl.HEADERFUNCTION, receiver.head_lines.append)
        handle.setopt(pycurl.WRITEFUNCTION, receiver.write_chunk)
        for option, value in self._options.items():
            if value is not None:
                handle.setopt(option, value)
        return handle, receiver

    def _convert_error(self, handle: pycurl.Curl, code: int, message: str = "") -> Exception:
        label, cause = self._endpoint.label, self._endpoint.quote_text(message)
        if code in _UNTRUSTED_CODES:
            return ModelError(
                f"Can't trust {label}: {cause}\n"
                "For a private authority, name its certificate in SSL_CERT_FILE."
            )
        if code in _UNREACHABLE_CODES or handle.getinfo(pycurl.HTTP_CONNECTCODE) >= 300:
            return RetryableError(f"Can't reach {label}: {cause}", "unreachable")
        return RetryableError(f"the connection broke: {cause}")
