"""Execution of a reply's regex, YARA rule or SQL query on hidden cases."""
