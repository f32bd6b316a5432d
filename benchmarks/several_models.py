"""Time five models from one config against the slowest of them alone."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from measure import CSEVAL, time_command
from servers import start_mock_server

LATENCIES = (0.2, 0.4, 0.6, 0.8, 1.0)

with ExitStack() as stack:
    model_configs = []
    for latency in LATENCIES:
        url = stack.enter_context(start_mock_server("--latency", latency))
        model_configs.append(
            f'[[models]]\nname = "openai:m{latency}"\nbase_url = "{url}"\nprice = [1, 4]'
        )
    config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "models.toml")
    for flags in (("--limit", 600, "--concurrency", 32), ("--limit", 600), ()):
        timings = []
        for selected in (model_configs[-1:], model_configs):
            config.write_text("\n".join(selected))
            timings.append(time_command(CSEVAL, "run", "--config", config, *flags))
        alone, together = timings
        print(f"{flags}: alone {alone}; five {together}; {together.seconds / alone.seconds:.2f}x")
