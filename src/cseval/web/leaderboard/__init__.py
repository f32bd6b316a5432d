"""The leaderboard's web application."""
