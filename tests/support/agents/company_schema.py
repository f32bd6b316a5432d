"""SQL that merges every site's logs into the standard tables, with corrected times."""

import json

from tests.support.agents.company_vocabulary import EVENT_IDS, FIELD_SYNONYMS

# A normalized id is the true Unix time x ID_MODULUS + the row's id, so it sorts by time.
ID_MODULUS = 10**7
# The time comes first, then the host if it stamps the time. A missing column reads as NULL.
_COLUMNS = {
    "sysmon": "UtcTime Computer EventID ProcessGuid ProcessId Image CommandLine User LogonId "
    "ParentProcessGuid ParentProcessId ParentImage Initiated SourceIp SourcePort DestinationIp "
    "TargetFilename Hash ImageLoaded Details",
    "security": "TimeCreated Computer EventID TargetUserName TargetLogonId LogonType IpAddress "
    "IpPort SubjectLogonId ProcessId TargetServerName ServiceFileName TaskName ShareName "
    "RelativeTargetName AccessMask LogonID",
    "task_scheduler": "TimeCreated Computer TaskName ProcessID",
    "auditd": "time node pid ppid acct proctitle",
    "syslog": "timestamp host program pid message",
    "iis": "time s_computername cs_uri_stem",
    "okta": "published eventType actor_alternateId outcome_result client_ipAddress dtHash "
    "externalSessionId target",
    "cloudtrail": "eventTime eventName userIdentity_arn userIdentity_accessKeyId sourceIPAddress "
    "requestParameters responseElements errorCode",
    "github": "created_at action repo head_sha workflow_run_id event",
    "rmm": "time user client_ip device job_id",
    "vpn": "receive_time eventid srcuser public_ip private_ip",
    "email": "Timestamp AuthenticationDetails SHA256",
    "tickets": "updated_at category cmdb_ci state notes",
}
_HOST_TABLES = ("sysmon", "security", "task_scheduler", "auditd", "syslog", "iis")
_TABLES_BY_PRODUCT = {
    "Windows endpoint sensor": "sysmon",
    "Windows audit collector": "security",
    "Linux process sensor": "auditd",
}
_INTEGER_COLUMNS = "ProcessId ParentProcessId pid ppid LogonId TargetLogonId SubjectLogonId LogonID"
_EPOCH_EXPRESSIONS = {
    "Unix": "{}",
    "Unix milliseconds": "{}/1000",
    "Windows FILETIME": "{}/10000000-11644473600",
    "UTC": "unixepoch({})",
}
# Each server's clock error. Least squares over its update checks gives the error relative to
# the proxy or a cache host, and these linear functions are composed outwards from the proxy.
# The casts give the host columns one affinity, which lets SQLite index the joins.
_CLOCKS_QUERY = """WITH steps AS MATERIALIZED (SELECT host, timestamp step_time,
      CAST(substr(message, 26) AS INT) step FROM raw_syslog WHERE message LIKE 'Clock stepped%'),
    checks AS MATERIALIZED (SELECT CAST(host AS TEXT) host, t - iif(t >= step_time, step, 0) t,
      row_number() OVER (PARTITION BY host ORDER BY t) n FROM (
        SELECT Computer host, UtcTime t FROM raw_sysmon WHERE CommandLine LIKE 'curl %/check'
        UNION ALL SELECT node, time FROM raw_auditd WHERE proctitle LIKE 'curl %/check')
      LEFT JOIN steps USING (host)),
    requests AS MATERIALIZED (SELECT name host, peer, peer_time,
      row_number() OVER (PARTITION BY name ORDER BY peer_time) n FROM (
        SELECT c_ip, 'proxy' peer, unixepoch(time) peer_time FROM proxy WHERE cs_uri LIKE '%/check'
        UNION ALL SELECT substr(message, 17), host, timestamp - iif(timestamp >= step_time, step, 0)
        FROM raw_syslog LEFT JOIN steps USING (host) WHERE message LIKE 'GET /check%' LIMIT -1)
      CROSS JOIN aliases ON alias = c_ip),
    samples AS (SELECT host, peer, t, t - peer_time error, t - avg(t) OVER (PARTITION BY host) dt
      FROM checks JOIN requests USING (host, n)),
    fits AS MATERIALIZED (SELECT host, peer, sum(dt * error) / sum(dt * dt) slope,
      avg(error) - avg(t) * sum(dt * error) / sum(dt * dt) intercept FROM samples GROUP BY host),
    composed(host, error, drift) AS (SELECT 'proxy', 0, 0 UNION ALL
      SELECT fits.host, error + intercept * (1 - drift), drift + slope * (1 - drift)
      FROM composed JOIN fits ON peer = composed.host)
    SELECT CAST(host AS TEXT) clock_host, step_time, step, error, drift
    FROM composed LEFT JOIN steps USING (host)"""
SOURCES_QUERY = """SELECT s.name, product, clock, sql FROM log_sources s
    JOIN sqlite_master m ON m.name = s.name ORDER BY 1"""


def define_tables(sources):
    """Queries by name that shadow the standard tables, from the rows of SOURCES_QUERY."""
    selects = {table: [] for table in _COLUMNS}
    for name, product, clock, sql in sources:
        if (table := _TABLES_BY_PRODUCT.get(product, name)) in selects:
            columns = [column.split()[0] for column in sql.split(", ")[1:]]
            selects[table].append(_select_source(table, name, clock, columns))
    return {
        "aliases": "SELECT address alias, name FROM servers",
        **{f"raw_{table}": _merge_sources(table, selects[table]) for table in _COLUMNS},
        "clocks": _CLOCKS_QUERY,
        **{table: _correct_times(table) for table in _COLUMNS},
    }


def _select_source(table, name, clock, columns):
    time, *others = (_find_column(field, columns) for field in _COLUMNS[table].split())
    expression = _EPOCH_EXPRESSIONS.get(clock, f"unixepoch({{}}||'{clock[3:]}')")
    return f"SELECT id,{expression.format(time)},{','.join(others)} FROM main.{name}"


def _find_column(field, columns):
    synonyms = FIELD_SYNONYMS.get(field, ())
    matches = (c for c in columns if c == field or c.lower().replace("_", "") in synonyms)
    return next(matches, "NULL")


def _merge_sources(table, selects):
    columns = ["id", *_COLUMNS[table].split()]
    union = " UNION ALL ".join(selects) or f"SELECT {','.join(['NULL'] * len(columns))} WHERE 0"
    values = {column: column for column in columns}
    join = ""
    if table in _TABLES_BY_PRODUCT.values():
        host = columns[2]
        join = f"LEFT JOIN aliases ON alias = {host}"
        values[host] = f"ifnull(name, lower(substr({host}, 1, instr({host} || '.', '.') - 1)))"
        # JSON5 reads decimal and hexadecimal integers.
        values |= {c: f"{c} ->> '$'" for c in _INTEGER_COLUMNS.split() if c in values}
    for column in ("User", "TargetUserName"):
        if column in values:
            values[column] = f"replace(replace({column}, 'CORP\\', ''), '@example.com', '')"
    if table == "sysmon":
        for prefix in ("Process", "ParentProcess"):
            substitute = f"{values['Computer']} || ':' || ({values[prefix + 'Id']})"
            values[f"{prefix}Guid"] = f"ifnull({prefix}Guid, {substitute})"
    if "EventID" in values:
        values["EventID"] = (
            f"ifnull('{json.dumps(EVENT_IDS)}' ->> replace(EventID, '_', ''), EventID)"
        )
    selected = ",".join(f"{value} {column}" for column, value in values.items())
    return f"""WITH merged({",".join(columns)}) AS ({union} LIMIT -1)
        SELECT {selected} FROM merged {join}"""


def _correct_times(table):
    time, *others = _COLUMNS[table].split()
    true_time, join = time, ""
    if table in _HOST_TABLES:
        unstepped = f"{time} - iif({time} >= step_time, step, 0)"
        error = f"ifnull(round(error + drift * ({unstepped})), 0)"
        true_time = f"CAST({unstepped} - {error} AS INT)"
        join = f"LEFT JOIN clocks ON clock_host = {others[0]}"
    text = "t" if table == "auditd" else "datetime(t, 'unixepoch')"
    return f"""SELECT t * {ID_MODULUS} + id id, {text} {time},
        {",".join(others)} FROM (SELECT *, {true_time} t FROM raw_{table} {join} LIMIT -1)"""
