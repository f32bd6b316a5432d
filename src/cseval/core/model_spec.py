"""Settings that say which model to ask, and how."""

import hashlib
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec

from cseval.errors import InputError


class ModelSpec(msgspec.Struct, frozen=True):
    """A model and its settings. Whatever is left unset keeps the model's own default."""

    name: str
    base_url: str | Sequence[str] = ()
    # An empty name sends no key.
    api_key_env: str | None = None
    proxy: str | None = None
    system: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    # More fields for the request body; for hf:, for the chat template or the sampler.
    extra: dict[str, Any] = {}
    method: Literal["generate", "logprob"] = "generate"
    # Most requests in flight at one server; for hf:, the largest batch. Unset, it is found.
    concurrency: int | None = None
    timeout: float = 600
    retries: int = 6
    device: str | None = None
    dtype: str = "auto"
    trust_remote_code: bool = False
    # Copies of an hf: model to spread over a Ray cluster, and the GPUs that each one takes.
    workers: int | None = None
    gpus_per_worker: float | None = None
    # US dollars for a million input and output tokens, in place of the list price.
    price: tuple[float, float] | None = None
    # The name that results show. It tells apart two settings of one model.
    label: str | None = None

    def __post_init__(self) -> None:
        if not self.provider or not self.model_id:
            raise InputError(describe_invalid_name(self.name))
        if self.method not in ("generate", "logprob"):
            raise InputError(f"The method is generate or logprob, not {self.method!r}.")
        if self.method == "logprob" and self.provider not in ("hf", "openai-completions"):
            raise InputError("The logprob method needs an hf: or an openai-completions: model.")
        if self.base_urls and self.provider == "hf":
            raise InputError("hf: runs local weights. For a server, use openai:NAME.")
        if self.workers and self.provider != "hf":
            raise InputError("Workers are for hf: models. For several servers, repeat --base-url.")
        if ours := sorted(self.extra.keys() & {"model", "messages"}):
            raise InputError(f"--extra can't set {ours[0]!r}: the run would not be what it says.")
        try:
            msgspec.json.encode(self)
        except (UnicodeError, TypeError) as error:
            raise InputError("A setting is not UTF-8 text or plain JSON data.") from error
        floors = {"temperature": 0, "max_tokens": 1, "concurrency": 1, "retries": 0, "workers": 1}
        for setting, floor in {**floors, "timeout": 0.001, "gpus_per_worker": 0}.items():
            value = getattr(self, setting)
            if value is not None and not floor <= value < inf:
                raise InputError(f"{setting} must be a number of at least {floor}, not {value}.")
        price = self.price
        if price is not None and not (len(price) == 2 and all(0 <= side < inf for side in price)):
            raise InputError(
                f"price must be two non-negative numbers, input and output, not {price}."
            )

    @property
    def uses_local_weights(self) -> bool:
        """Whether the model runs on the user's own hardware, where no service bills it."""
        return self.provider in ("hf", "vllm")

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def model_id(self) -> str:
        return self.name.partition(":")[2]

    @property
    def base_urls(self) -> tuple[str, ...]:
        return (self.base_url,) if isinstance(self.base_url, str) else tuple(self.base_url)


def describe_invalid_name(name: str) -> str:
    return (
        f"{name!r} does not name a model. "
        "Write openai:NAME, anthropic:NAME, ollama:NAME, hf:ID_OR_FOLDER or vllm:ID_OR_FOLDER."
    )


def to_model_spec(model: str | ModelSpec) -> ModelSpec:
    return model if isinstance(model, ModelSpec) else ModelSpec(str(model))


def count_services(specs: Iterable[ModelSpec]) -> int:
    """A service is the hosts of one model's replicas, or its vendor if it has no base URL."""
    services = set()
    for spec in specs:
        try:
            hosts = frozenset(urlsplit(url).hostname for url in spec.base_urls)
        except ValueError:
            # The URL is not repeated, since it may hold a password.
            raise InputError(f"The base URL of {spec.name} has an invalid host.") from None
        services.add(hosts or spec.provider.partition("-")[0])
    return len(services)


def compute_flat_cost(price: tuple[float, float], input_tokens: int, output_tokens: int) -> float:
    """`price` is in US dollars for a million input and output tokens."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6


def compute_fingerprint(value: object) -> str:
    """A stable name for any JSON-like value."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:16]
