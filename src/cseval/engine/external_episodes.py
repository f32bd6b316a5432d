"""Episodes for an agent that runs outside cseval, and calls the tools itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Self, Unpack

from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from cseval.core.messages import Message, ToolCall, ToolSpec
from cseval.core.model_spec import ModelSpec
from cseval.core.progress import Observer
from cseval.core.reply import Reply, Result
from cseval.datasets import Data, list_source_paths
from cseval.datasets.select import Selection
from cseval.environments.catalog import restore_episode
from cseval.environments.episode import MAX_ARGUMENT_CHARACTERS, Episode
from cseval.errors import InputError
from cseval.store.run import Run, read_run
from cseval.store.run_directory import claim_run_directory, lock_run_directory
from cseval.store.run_store import open_writer
from cseval.store.schema import NOT_SCORED, create_pending_result
from cseval.store.writer import RunWriter
from cseval.utils.files import expand_user_path
from cseval.utils.text import clip_text, replace_surrogates

_MAX_NAME_CHARACTERS = 200


class EpisodeView(Struct):
    """All that an agent is shown of an episode."""

    id: str
    task: str
    tools: list[ToolSpec]
    remaining_tool_calls: int
    remaining_output_characters: int
    finished: bool


def start_episodes(
    data: Data = "agent",
    *,
    out: str | PathLike[str],
    name: str = "external",
    scale: int | None = None,
    environments: Sequence[str] = (),
    **selection: Unpack[Selection],
) -> EpisodeRun:
    """Create a run whose episodes an outside agent, called `name`, will work on."""
    from cseval.engine.plan import create_metadata
    from cseval.engine.planning import select_task_questions
    from cseval.tasks.registry import resolve_task

    task = resolve_task(data)
    questions, weights, is_partial = select_task_questions(task, scale, environments, selection)
    if not all(question.environment for question in questions):
        raise InputError(f"{task.name} has no episodes. Use --data agent, or an incident's folder.")
    metadata, _ = create_metadata(name, task.name, {"model": name, "external": True}, questions)
    metadata.data_version, metadata.seed = task.version, selection.get("seed", 0)
    metadata.partial, metadata.attempt_count = is_partial, len(questions)
    metadata.has_custom_scoring = task.has_custom_scoring
    with (
        claim_run_directory(expand_user_path(out), metadata) as directory,
        open_writer(directory, list_source_paths(data)) as writer,
    ):
        if not (writer.read_metadata() and writer.has_replies()):
            writer.reset()
            for attempt_id, question in enumerate(questions):
                result = create_pending_result(question, weights.get(question.id, 1.0))
                writer.save_attempt(attempt_id, result, with_text=False)
            writer.save_metadata(metadata)
            writer.flush()
    return EpisodeRun(out)


class EpisodeRun:
    """A run from `start_episodes`. Several processes may work on it at once."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = expand_user_path(folder)
        metadata, run = read_run(self.folder, with_text=False)
        if not metadata.settings.get("external"):
            raise InputError(f"{folder} was not made by `cseval episode start`.")
        self.ids = [result.question.id for result in run.results]
        # The last episode used, with its attempt id and event count, to save generating it again.
        self._cached: tuple[tuple[int, int], Episode] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._cached:
            self._cached[1].environment.close()
        self._cached = None

    def show_episode(self, episode_id: str) -> EpisodeView:
        with self._open_episode(episode_id) as (_, _, result, episode):
            tools = [tool.spec for tool in episode.environment.tools]
            finished = episode.finished or result.reply.finish != "failed"
            return EpisodeView(episode_id, episode.prompt, tools, *episode.remaining, finished)

    def call_tool(self, episode_id: str, name: str, arguments: str = "{}") -> Message:
        """Run a tool on JSON `arguments`. A rejected call is counted, and has is_error set."""
        with self._open_episode(episode_id) as (writer, attempt_id, result, episode):
            if episode.finished or result.reply.finish != "failed":
                raise InputError(f"Episode {episode_id} has ended, and takes no more tool calls.")
            self._cached = None  # until the call is stored, the episode is ahead of the store
            call_id = f"call-{episode.call_count + 1}"
            # An oversized call is rejected, so the rest of it need not be stored.
            name, arguments = name[:_MAX_NAME_CHARACTERS], arguments[: MAX_ARGUMENT_CHARACTERS + 1]
            call = ToolCall(call_id, replace_surrogates(name), replace_surrogates(arguments))
            message = episode.call_tool(call)
            if not writer.count_events(attempt_id):
                writer.append_event(attempt_id, Message("user", episode.prompt))
            writer.append_event(attempt_id, Message("assistant", tool_calls=(call,)))
            writer.append_event(attempt_id, message)
            writer.flush()
            self._cached = (attempt_id, writer.count_events(attempt_id)), episode
            return message

    def finish_run(
        self, *, judge: str | ModelSpec | None = None, observer: Observer | None = None
    ) -> Run:
        """End every episode and score the run. One with no submission scores 0."""
        from cseval.engine.multi_run import execute_plans
        from cseval.engine.plan import Plan, create_model_scorers, resolve_stored_task

        self.close()
        metadata, run = read_run(self.folder, with_text=False)
        if not metadata.finished:
            model_scorers = create_model_scorers(judge, None, metadata.seed)
            with lock_run_directory(self.folder), open_writer(self.folder) as writer:
                for attempt_id, result in enumerate(run.results):
                    if result.reply.finish == "failed":
                        ended = replace(result, reply=Reply(), verdict=NOT_SCORED)
                        writer.save_result(attempt_id, ended)
                writer.flush()
            # A call that began before this commit is acknowledged, so it must be scored too.
            for attempt_id in range(len(self.ids)):
                with self._lock_episode(attempt_id):
                    pass
            plan = Plan(
                metadata=metadata,
                task=resolve_stored_task(metadata),
                questions=[result.question for result in run.results],
                weights={result.question.id: result.weight for result in run.results},
                model_scorers=model_scorers,
            )
            execute_plans([plan], self.folder, observer)
        return read_run(self.folder, with_text=True)[1]

    def _lock_episode(self, attempt_id: int) -> FileLock:
        return FileLock(self.folder / f".lock-{attempt_id}")

    @contextmanager
    def _open_episode(self, episode_id: str) -> Iterator[tuple[RunWriter, int, Result, Episode]]:
        if episode_id not in self.ids:
            raise InputError(
                f"{self.folder} has no episode {clip_text(episode_id)!r}. "
                f"It has: {clip_text(', '.join(self.ids), 400)}"
            )
        attempt_id = self.ids.index(episode_id)
        with (
            self._lock_episode(attempt_id),
            open_writer(self.folder, attempt_id=attempt_id) as writer,
        ):
            key = (attempt_id, writer.count_events(attempt_id))
            is_cached = self._cached and self._cached[0] == key
            result = writer.read_result(attempt_id, with_text=not is_cached)
            if not (self._cached and is_cached):
                self.close()
                self._cached = key, restore_episode(result.question, result.transcript)
            yield writer, attempt_id, result, self._cached[1]
