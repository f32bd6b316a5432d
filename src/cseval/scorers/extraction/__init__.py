"""Answer extraction from reply text. No module here sees the target."""
