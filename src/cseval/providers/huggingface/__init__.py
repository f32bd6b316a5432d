"""Local inference with torch and transformers."""
