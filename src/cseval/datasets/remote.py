"""Download questions from a URL that the user gave, such as a leaderboard's."""

from urllib.parse import urljoin

from cseval.core import limits
from cseval.errors import InputError
from cseval.utils.http import send_http_request
from cseval.utils.text import clip_text

# A leaderboard sends these with a retired set's questions, and with a ranking page.
RETIRED_HEADER, QUESTIONS_HEADER = "cseval-retired", "cseval-questions"


def download_questions(url: str) -> bytes:
    """The content of the question file at `url`."""
    response, content = send_http_request(url, max_bytes=limits.FILE_BYTES)
    if RETIRED_HEADER in response.headers:
        raise InputError(
            "The board has retired this set, and scores no more answers to it. Its Questions page "
            "lists the open sets. To use these questions anyway, download them and give the file."
        )
    if content.lstrip().startswith(b"<"):
        hint = "On a board, the Questions page has each set's address."
        if path := response.headers.get(QUESTIONS_HEADER):
            hint = f"This leaderboard's are at {clip_text(urljoin(url, f'./{path}'), 300)}"
        raise InputError(f"That address gives a web page, not questions. {hint}")
    return content
