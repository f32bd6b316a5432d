"""What a model's tokens cost: the user's price, or that in genai-prices' bundled list."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cseval.core.model_spec import ModelSpec, compute_fingerprint, compute_flat_cost
from cseval.providers.protocol import Model
from cseval.utils.files import get_cache_directory


class Usage(NamedTuple):
    """The tokens of one request, counted as in `Reply`."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Pricing(NamedTuple):
    # Where the price comes from, as the run records it.
    source: str
    # In US dollars.
    compute_cost: Callable[[Usage], float]


def _create_flat_pricing(price: tuple[float, float]) -> Pricing:
    return Pricing(
        f"${price[0]:g} in and ${price[1]:g} out for a million tokens",
        lambda usage: compute_flat_cost(price, usage.input_tokens, usage.output_tokens),
    )


def find_pricing(spec: ModelSpec, model: Model) -> Pricing | None:
    """None if the price is unknown, or if no service bills the model."""
    if spec.price is not None:
        return _create_flat_pricing(spec.price)
    if not may_be_billed(spec):
        return None
    url = next(iter(model.identity.get("base_urls", ())), "")
    # Loading the list takes half a second, so the models that it lacks are remembered.
    installed_time = Path(str(getattr(find_spec("genai_prices"), "origin", ""))).stat().st_ctime_ns
    key = compute_fingerprint([installed_time, spec.model_id, url.split(":")[:2]])
    marker_path = get_cache_directory() / "unpriced" / key
    if marker_path.exists():
        return None
    if (pricing := _find_list_pricing(spec.model_id, url)) is None:
        with suppress(OSError):
            marker_path.parent.mkdir(parents=True, exist_ok=True)
            marker_path.touch()
    return pricing


def may_be_billed(spec: ModelSpec) -> bool:
    is_local_ollama = spec.provider == "ollama" and not spec.model_id.endswith("cloud")
    return not (spec.uses_local_weights or is_local_ollama)


def _find_list_pricing(model_id: str, url: str) -> Pricing | None:
    import genai_prices

    snapshot = genai_prices.data_snapshot.get_snapshot()
    try:
        # Each host has its own price for an open model.
        provider = snapshot.find_provider(None, None, url)
    except LookupError:
        provider = None  # a gateway, for which the price of the model's maker is the best guess
    try:
        provider, listed = snapshot.find_provider_model(model_id, provider, None, None)
    except LookupError:
        return None

    def compute_cost(usage: Usage) -> float:
        # The library rejects cached tokens in excess of the input, which a faulty server can send.
        is_consistent = usage.cache_read_tokens + usage.cache_write_tokens <= usage.input_tokens
        counts = usage if is_consistent else Usage(usage.input_tokens, usage.output_tokens)
        tokens = genai_prices.Usage(**{k: max(0, n) for k, n in counts._asdict().items()})
        return float(listed.calc_price(tokens, provider).total_price)

    # The list has models without any token price, which are not known to be free.
    if not compute_cost(Usage(1000, 1000)) and not model_id.endswith(":free"):
        return None
    source = f"{provider.name}'s list price for {listed.id}, from genai-prices"
    return Pricing(f"{source} {genai_prices.__version__}", compute_cost)
