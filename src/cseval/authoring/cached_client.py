"""A model client that caches each reply in the workspace as it arrives."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from cseval.authoring.workspace import Workspace
from cseval.core.messages import Message
from cseval.core.model_spec import ModelSpec, compute_fingerprint, to_model_spec
from cseval.core.progress import Observer, Tally
from cseval.core.reply import Reply
from cseval.errors import InputError, ModelError
from cseval.inference.client import GenerateConfig, ModelClient, ModelUnavailableError, open_client
from cseval.providers import create_model
from cseval.providers.protocol import ModelRequest
from cseval.utils.asyncio_bridge import run_coroutine

type Generate = Callable[[ModelRequest], Awaitable[Reply]]


class CachedModelClient:
    def __init__(
        self,
        model: str | ModelSpec,
        observer: Observer | None,
        *,
        seed: int = 0,
        key_env: str = "CSEVAL_API_KEY",
    ) -> None:
        self._spec = to_model_spec(model)
        if self._spec.method != "generate":
            raise InputError(f"Authoring needs --method generate, not {self._spec.method!r}.")
        self._model = create_model(self._spec, seed=seed, key_env=key_env)
        self.name = self._spec.name
        self.identity = compute_fingerprint(self._model.identity)
        self.observer = observer or Observer()

    def create_request(self, prompt: str, cache_salt: object = None) -> ModelRequest:
        """The request id is the cache key: a new `cache_salt` sends the same prompt again."""
        return ModelRequest(
            compute_fingerprint([self.identity, prompt, cache_salt]), (Message("user", prompt),)
        )

    def lock_workspace(self, workspace: Workspace) -> AbstractContextManager[None]:
        """Two concurrent commands with the same model would send duplicate requests."""
        busy_message = (
            f"Another command is asking {self.name} in {workspace.directory}. Wait for it to end."
        )
        return workspace.acquire_lock(self.identity, busy_message)

    def fetch_replies(
        self, workspace: Workspace, stage: str, requests: Sequence[ModelRequest]
    ) -> None:
        """Send the uncached `requests` and store their replies. Failures are not stored."""

        async def send_request(request: ModelRequest, generate: Generate) -> None:
            await generate(request)

        distinct = dict.fromkeys(requests)
        pending = [request for request in distinct if workspace.read_reply(request.id) is None]
        self.process_items(workspace, stage, pending, send_request, len(distinct) - len(pending))

    def process_items[T](
        self,
        workspace: Workspace,
        stage: str,
        items: Sequence[T],
        process: Callable[[T, Generate], Awaitable[None]],
        done_count: int = 0,
    ) -> int:
        """Call `process` on each item, with a function that sends a request or finds its reply.

        Returns how many items are left unfinished by failed requests.
        """
        if not items:
            return 0
        progress = Tally(stage, len(items) + done_count, done=done_count)
        failures: list[str | None] = []

        async def process_item(client: ModelClient, item: T) -> None:
            async def generate(request: ModelRequest) -> Reply:
                if cached := workspace.read_reply(request.id):
                    return cached
                reply = await client.generate(request.messages, config=GenerateConfig(request.id))
                if reply.finish == "failed":
                    failures.append(reply.detail)
                else:
                    workspace.add_reply(request.id, reply)
                return reply

            await process(item, generate)
            progress.done += 1

        async def run_client() -> None:
            async with open_client(
                self._model,
                self._spec,
                on_retry=progress.count_retry,
                on_notice=self.observer.notice,
            ) as client:
                self.observer.stage(progress)
                await client.process_items(items, partial(process_item, client))

        try:
            run_coroutine(run_client)
        except ModelUnavailableError as error:
            self.observer.notice(str(error))
        except (ModelError, KeyboardInterrupt) as error:
            if stored_count := progress.done - len(failures):
                directory = workspace.directory
                error.add_note(
                    f"{stored_count:,} replies are kept in {directory}. The same command resumes."
                )
            elif isinstance(error, KeyboardInterrupt):
                error.add_note("The same command resumes.")
            raise
        if failures:
            self.observer.notice(f"{len(failures):,} requests failed, such as: {failures[-1]}")
        return progress.total - progress.done + len(failures)
