"""Sizes past which input is refused. Each is far above real use."""

MEGABYTE = 2**20
FILE_BYTES = 256 * MEGABYTE  # also the unpacked size of a zip, a workbook or a Parquet file
ROWS = 1_000_000
SHEET_CELLS = 10_000_000  # from A1 to the last filled row and column, over the sheets read
VALUES = 20_000_000  # in CSV, JSON or Parquet: each takes far more memory than disk
NESTING = 100
QUESTION_CHARS = 1_000_000
OPTIONS = 26
RESPONSE_BYTES = 32 * MEGABYTE  # one HTTP body, or one event of a stream
RESPONSE_VALUES = 1_000_000  # commas and opening brackets in the same
STREAM_BYTES = 512 * MEGABYTE  # a whole stream, at about 250 bytes a token
REPLY_CHARS = 4_000_000
# OpenAI's own, for one batch file.
BATCH_REQUESTS = 50_000
BATCH_BYTES = 200_000_000
# max_tokens is required. This is about the most that the API serves if streaming is off.
ANTHROPIC_DEFAULT_MAX_TOKENS = 21_000
