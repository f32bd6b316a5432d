"""The contract that every solver meets."""

from collections.abc import Awaitable, Callable

from cseval.core.question import Question
from cseval.core.reply import Reply
from cseval.core.transcript import Transcript
from cseval.inference.client import ModelClient

# Returns the reply to be scored. One whose finish is "failed" leaves the attempt to be resumed.
Solver = Callable[[Question, ModelClient, Transcript], Awaitable[Reply]]
