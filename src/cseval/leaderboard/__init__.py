"""A leaderboard: hosted sets, submitters and their entries."""
