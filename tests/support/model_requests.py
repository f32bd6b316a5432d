"""Send single requests through the model client."""

import asyncio

from cseval.core.messages import Message
from cseval.inference.client import open_client
from cseval.providers import create_model


def generate_reply(spec, messages=(Message("user", "q"),), tools=(), model=None):  # noqa: B008
    async def main():
        async with open_client(model or create_model(spec), spec) as client:
            return await client.generate(messages, tools)

    return asyncio.run(main())
