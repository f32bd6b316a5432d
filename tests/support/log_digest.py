"""A hash of everything that an agent can read in an environment over logs."""

import hashlib


def hash_logs(environment):
    digest = hashlib.sha256(environment.instructions.encode())
    connection = environment._database.connection
    for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        digest.update(repr(connection.execute(f"SELECT * FROM {table}").fetchall()).encode())
    return digest.hexdigest()[:16]
