"""The database that holds the simulated events, as each source recorded them."""

from collections import defaultdict
from datetime import date
from operator import attrgetter
from typing import Any

from cseval.environments.bulk_insert import insert_rows
from cseval.environments.company.model import DAY, MINUTE, Company, Event
from cseval.environments.company.scratch_database import ScratchDatabase
from cseval.environments.company.sites import Batch, SiteLog, assign_site_logs
from cseval.environments.company.sources import SOURCES, Source
from cseval.environments.log_database import LogDatabase
from cseval.environments.timestamps import create_time_formatter

_INDEXES = {"sysmon": ("ProcessGuid", "ParentProcessGuid", "Computer"), "auditd": ("pid", "ppid")}
_CLOCK_NAMES = {"epoch": "Unix", "epoch_ms": "Unix milliseconds", "filetime": "Windows FILETIME"}
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600


def build_database(company: Company) -> ScratchDatabase:
    """Assign each event its table and ID, and load the events with the inventory tables."""
    site_logs = assign_site_logs(company)
    tables = _record_events(company, site_logs)
    logs = {log.table: log for log in site_logs.values()}
    database, clocks = ScratchDatabase(), []
    for table in filter(tables.__contains__, (*SOURCES, *sorted(logs))):
        events, log = tables[table], logs.get(table)
        source = log.source if log else SOURCES[table]
        clock, time_expression = _describe_time_format(company, source)
        # IDs follow the recorded time within one table, so they reveal no true order.
        company.rng.shuffle(events)
        events.sort(key=attrgetter("recorded_time"))
        batches = _create_batches(events, 1001 + database.row_count)
        if log:
            batches = [log.convert_rows(*batch) for batch in batches]
        _create_table(database, table, source, time_expression, batches)
        database.row_count += len(events)
        clocks.append((table, source.product, clock))
    _load_inventory(database, company)
    if company.repository_files:
        format_time = create_time_formatter(company.start_date)
        rows = [(f.path, f.revision, format_time(f.time)) for f in company.repository_files]
        database.add_table("repository_files", ("path", "revision", "time"), rows)
    database.add_table("log_sources", ("name", "product", "clock"), clocks)
    return database


def describe_tables(database: LogDatabase, with_columns: bool) -> str:
    execute = database.connection.execute
    tables = [name for (name,) in execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if not with_columns:
        return ", ".join(tables)
    return "".join(
        f"\n{table}({', '.join(row[1] for row in execute(f'PRAGMA table_info({table})'))})"
        for table in tables
    )


def _record_events(
    company: Company, site_logs: dict[tuple[str, str], SiteLog]
) -> dict[str, list[Event]]:
    """Apply each server's clock and site to its events, and return all events by table."""
    clocks = {host.name: host.clock for host in company.list_servers()}
    host_fields = {table: source.host_field for table, source in SOURCES.items()}
    tables: dict[str, list[Event]] = defaultdict(list)
    for event in company.events:
        event.recorded_time = event.time
        if field := host_fields[event.table]:
            host_name = event.values[event.names.index(field)]
            if clock := clocks.get(host_name):
                event.recorded_time = clock.convert_time(event.time)
                if log := site_logs.get((host_name, event.table)):
                    event.table = log.table
        tables[event.table].append(event)
    return tables


def _describe_time_format(company: Company, source: Source) -> tuple[str, str]:
    """The name of the time format of `source`, and the SQL that writes a parameter in it."""
    epoch = (company.start_date - date(1970, 1, 1)).days * DAY
    offset = company.utc_offset if source.utc_offset is None else source.utc_offset
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    zone = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else ""
    text = f"datetime(? + {epoch + offset}, 'unixepoch')"
    expressions = {
        "text": text,
        "iso": f"replace({text}, ' ', 'T')",
        "epoch": f"? + {epoch}",
        "epoch_ms": f"(? + {epoch}) * 1000",
        "filetime": f"(? + {epoch + _SECONDS_FROM_1601_TO_1970}) * {10**7}",
    }
    return _CLOCK_NAMES.get(source.time_format, f"UTC{zone}"), expressions[source.time_format]


def _create_batches(events: list[Event], first_id: int) -> list[Batch]:
    """Assign IDs, and group the rows by the fields that they set, since binding NULL is slow."""
    batches: dict[tuple[str, ...], list[Any]] = defaultdict(list)
    for event_id, event in enumerate(events, first_id):
        event.id, cells = event_id, batches[event.names]
        cells += event.values
        cells += event.recorded_time, event_id
    return list(batches.items())


def _create_table(
    database: LogDatabase, table: str, source: Source, time_expression: str, batches: list[Batch]
) -> None:
    time_column = source.columns[0]
    samples: dict[str, Any] = {time_column: 0 if source.time_format in _CLOCK_NAMES else ""}
    for names, cells in batches:
        samples |= zip(names, cells, strict=False)
    # Declared types make `EventID = '1'` and `EventID = 1` match the same rows.
    definitions = ", ".join(
        f"{column} {'INT' if isinstance(samples[column], int) else 'TEXT'}"
        for column in source.columns
        if column in samples
    )
    with database.connection as connection:
        connection.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {definitions})")
        for names, cells in batches:
            destination = f"{table} ({', '.join(names)}, {time_column}, id)"
            insert_rows(connection, destination, ["?"] * len(names) + [time_expression, "?"], cells)
        for column in _INDEXES.get(table, ()):
            connection.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")


def _load_inventory(database: LogDatabase, company: Company) -> None:
    database.add_table(
        "staff",
        ("user", "laptop", "phone"),
        sorted((person.name, person.laptop.name, person.phone) for person in company.employees),
    )
    database.add_table(
        "servers",
        ("name", "os", "address"),
        sorted((host.name, host.platform, host.get_address(0)) for host in company.list_servers()),
    )
