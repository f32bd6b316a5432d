"""SQL that finds who wrote the version of a file or cloud resource that a run used.

A location is a host's path or a cloud resource's version. An assignment gives a location, or each
file in a directory, the content of a source: at that time for a copy, and at the time of use for
a link. A NULL source is new content, and an empty one is a deletion.
"""

# Each command with its verb and last two arguments. Windows paths are in lower case, with slashes.
_OPERATIONS = """WITH lines(id, host, account, pid, command) AS (
      SELECT id, node, acct, pid, replace(replace(replace(replace(proctitle, ':latest', ''),
        '/jobs/../', '/'), '/./', '/'), '//run', '/run') FROM auditd WHERE instr(proctitle, ' ')
      UNION ALL SELECT id, Computer, User, ProcessId, rtrim(replace(replace(replace(replace(lower(
        CommandLine), '\\', '/'), '//localhost/c$', 'c:'), '::$data', ''), ' > ', ' '), '.')
      FROM proc WHERE instr(CommandLine, ' ') LIMIT -1),
    words AS (SELECT *, '[' || replace(json_quote(command), ' ', '","') || ']' argv
      FROM lines LIMIT -1)
    SELECT *, argv ->> '$[#-2]' src, argv ->> '$[#-1]' dst, argv ->> CASE argv ->> 0
      WHEN 'powershell.exe' THEN 1 WHEN 'cmd.exe' THEN 2 ELSE 0 END verb FROM words"""


def _has_previous(condition, cancellation="0"):
    """Whether an earlier command `p` meets `condition`, and no `c` since meets `cancellation`."""
    return f"""EXISTS (SELECT 1 FROM operations p WHERE p.host = o.host AND p.id < o.id
        AND {condition} AND NOT EXISTS (SELECT 1 FROM operations c WHERE c.host = o.host
          AND c.id BETWEEN p.id AND o.id AND {cancellation}))"""


def _has_next(condition):
    return f"""EXISTS (SELECT 1 FROM operations n WHERE n.host = o.host AND n.id > o.id
        AND {condition})"""


def _has_option(*options):
    return "(" + " OR ".join(f"instr(o.command, ' {option} ')" for option in options) + ")"


def _get_directory(path):
    return f"rtrim(rtrim({path}, replace({path}, '/', '')), '/')"


# Each condition makes a command that copies `src` to `dst` leave `dst` as it is.
_INEFFECTIVE_COPIES = (
    _has_option("-n", "-an", "--ignore-existing", "/l", "-whatif", "-m 644"),
    "verb = 'move-item' AND NOT " + _has_option("-force"),
    # A directory goes inside an existing one.
    "verb IN ('cp', 'rsync') AND src NOT LIKE '%.%' AND src NOT LIKE '%/' AND NOT "
    + _has_option("-rT"),
    "verb = 'mv' AND src NOT LIKE '%.%' AND NOT "
    + _has_previous("p.verb = 'mv' AND p.src = o.dst"),
    """(host, pid) IN (SELECT host, CAST(substr(message, instr(message, 'pid=') + 4) AS INT)
       FROM syslog WHERE message LIKE 'avc: denied%permissive=0')""",
    _has_previous(
        """p.verb = 'chattr' AND p.src IN ('+i', '+a')
           AND (p.dst = o.dst OR p.argv ->> 1 = '-R' AND instr(o.dst, p.dst || '/') = 1)""",
        "c.dst = p.dst AND c.src = replace(p.src, '+', '-')",
    ),
    f"NOT {_has_option('/r', '-force')} AND " + _has_previous("p.src = '+r' AND p.dst = o.dst"),
    _has_previous(
        "p.src = '/deny' AND p.argv ->> 1 = o.dst AND p.dst = o.account || ':(wd)'",
        "c.src = '/remove:d' AND c.argv ->> 1 = o.dst AND c.dst = o.account",
    ),
    "verb LIKE '%/syswow64/%' AND dst LIKE '%/system32/%'",
)
_IS_COPY = f"""CASE WHEN verb IN ('cp', 'mv', 'rsync', 'install', 'copy-item', 'move-item', 'type')
    OR verb LIKE '%xcopy.exe' THEN NOT ({" OR ".join(_INEFFECTIVE_COPIES)}) END"""
# Only a write in place, which keeps the inode, reaches the other hard links.
_IS_REPLACED = _has_next(
    "n.dst = o.src AND n.verb IN ('mv', 'install', 'rsync') AND NOT instr(n.command, '--inplace')"
)
_TREE, _INDEX, _HEAD, _STASH = (f"(argv ->> 2) || '{name}'" for name in ("", "#i", "#h", "#s"))
# The condition, destination and source of each kind of copy on a host.
_COPIES = (
    (
        _IS_COPY,
        "replace(dst, '/sysnative/', '/system32/')",
        "iif(src LIKE '/tmp/%' OR src LIKE 'c:/temp/%', NULL, rtrim(src, '/.'))",
    ),
    ("command LIKE 'tar -cf %'", "src", "dst"),
    (
        "command GLOB 'tar -x*f * -C /' AND command NOT GLOB 'tar -xk*'",
        "(SELECT dst FROM operations p WHERE p.host = o.host AND p.src = o.argv ->> 2)",
        "argv ->> 2",
    ),
    ("verb = 'compress-archive'", "dst", _get_directory("src")),
    ("command LIKE '% expand-archive -force %'", "dst", "src"),
    ("verb = 'git' AND " + _has_option("add", "-am"), _INDEX, _TREE),
    ("command LIKE 'git -C % commit -m %'", _HEAD, _INDEX),
    ("command LIKE 'git -C % commit -am %'", _HEAD, _TREE),
    ("command LIKE 'git -C % restore .'", _TREE, _INDEX),
    ("verb = 'git' AND (dst IN ('stash', '--hard') OR src = '--source=HEAD')", _TREE, _HEAD),
    ("verb = 'git' AND (dst IN ('reset', '--hard') OR src = '--staged')", _INDEX, _HEAD),
    ("verb = 'git' AND dst = 'stash'", _STASH, _TREE),
    ("verb = 'git' AND dst = 'pop'", _TREE, _STASH),
    (
        "command LIKE 'supervisorctl update %'",
        "'/usr/libexec/' || dst",
        "'/etc/supervisor/conf.d/' || dst || '.conf'",
    ),
    ("command LIKE 'docker build %'", "src", "NULL"),
    ("command LIKE 'docker tag %'", "dst", "src"),
    ("command LIKE 'docker save %'", "src", "dst"),
    (
        "command LIKE 'docker load %'",
        "(SELECT dst FROM operations p WHERE p.host = o.host AND p.src = o.dst)",
        "dst",
    ),
    (
        "command LIKE 'docker create %' AND NOT "
        + _has_previous("p.command = o.command", "c.command = 'docker rm ' || o.src"),
        "src",
        "dst",
    ),
    (
        f"verb = 'ln' AND argv ->> 1 = src AND src NOT LIKE '/tmp/%' AND {_IS_REPLACED}",
        "dst",
        "src",
    ),
)
_LINKS = (
    (
        f"verb = 'ln' AND argv ->> 1 = src AND src NOT LIKE '/tmp/%' AND NOT {_IS_REPLACED}",
        "dst",
        "src",
    ),
    ("verb = 'ln' AND " + _has_option("-s", "-sfn", "-sfT"), "dst", "src"),
    ("verb = 'mount' AND NOT " + _has_next("n.command = 'umount ' || o.dst"), "dst", "src"),
    (
        "verb = 'mklink' AND NOT "
        + _has_previous(
            "p.verb = 'mklink' AND p.src = o.src", "c.verb = 'rmdir' AND c.dst = o.src"
        ),
        "src",
        "dst",
    ),
)
_OTHER_ASSIGNMENTS = (
    # JSON5 reads the hexadecimal mask, in which 2 is FILE_WRITE_DATA.
    """SELECT id, Computer || ':' || lower(substr(ShareName, 5, 1) || ':/' ||
       replace(RelativeTargetName, '\\', '/')), NULL, 0 FROM security
       WHERE (AccessMask ->> '$') & 2""",
    """SELECT id, host || ':' || path, '', 0 FROM (SELECT id, host, lower(replace(substr(message,
       instr(message, 'file:_') + 6, instr(message, ' Action:') - instr(message, 'file:_') - 6),
       '\\', '/')) path FROM syslog WHERE message LIKE '% Action: %' AND message NOT LIKE '%Allow')
       o WHERE NOT """
    + _has_next("n.verb = 'mpcmdrun.exe' AND n.dst = path"),
)

# Each successful API call. `name` is the resource, and `version` is the one that the call created.
_CALLS = """SELECT id, eventName operation, requestParameters request, responseElements response,
    userIdentity_arn IS NOT NULL is_person, session,
    coalesce(requestParameters ->> 'functionName', requestParameters ->> 'layerName',
      requestParameters ->> 'repositoryName', requestParameters ->> 'name',
      requestParameters ->> 'family',
      (requestParameters ->> 'bucketName') || '/' || (requestParameters ->> 'key')) name,
    coalesce(responseElements ->> 'version', responseElements ->> 'documentVersion',
      responseElements ->> 'imageDigest', responseElements ->> 'revision',
      responseElements ->> '$."x-amz-version-id"') version FROM trail WHERE errorCode IS NULL"""
# The condition, destination and source of each kind of copy in AWS.
_CLOUD_COPIES = (
    ("is_person AND version IS NOT NULL", "name || ':' || version", "NULL"),
    ("operation LIKE 'UpdateFunctionCode%' AND request NOT LIKE '%dryRun%'", "name", "NULL"),
    ("operation LIKE 'PublishVersion%'", "name || ':' || version", "name"),
    (
        "operation LIKE '%Alias2%'",
        "name || ':' || (request ->> 'name')",
        "name || ':' || (request ->> 'functionVersion')",
    ),
    ("request LIKE '%layers%'", "name", "request ->> '$.layers[0]'"),
    (
        "operation = 'PutImage' AND version IS NOT NULL",
        "name || ':' || (request ->> 'imageTag')",
        "iif(is_person, NULL, name || ':' || version)",
    ),
    (
        "operation = 'CopyObject'",
        "name || ifnull(':' || version, '')",
        """replace(request ->> '$."x-amz-copy-source"', '?versionId=', ':')""",
    ),
    ("operation = 'DeleteObject'", "name || ':' || (request ->> 'versionId')", "''"),
    ("operation = 'DeregisterTaskDefinition'", "request ->> 'taskDefinition'", "''"),
    ("operation = 'CreateDocument'", "name || ':$DEFAULT'", "NULL"),
    ("operation IN ('CreateDocument', 'UpdateDocument')", "name || ':$LATEST'", "NULL"),
    (
        "operation = 'UpdateDocumentDefaultVersion'",
        "name || ':$DEFAULT'",
        "name || ':' || (request ->> 'documentVersion')",
    ),
    ("operation IN ('PutParameter', 'PutObject')", "name", "NULL"),
    (
        "operation = 'LabelParameterVersion'",
        "name || ':' || (request ->> '$.labels[0]')",
        "name || ifnull(':' || (request ->> 'parameterVersion'), '')",
    ),
)

_UNIT_DIRECTORIES = ("/etc/systemd/system/", "/run/systemd/system/", "/usr/lib/systemd/system/")
_MODULE_DIRECTORY = "c:/windows/system32/windowspowershell/v1.0/modules/"
# The condition of each kind of run on a host, and the locations that it searches, in order.
_SEARCHES = (
    ("verb IN ('bash', '-file') OR command LIKE 'runc start %'", ["dst"]),
    ("verb = 'bwrap'", ["replace(dst, argv ->> 6, argv ->> 5)"]),
    ("verb = 'make'", [f"dst || '/{name}'" for name in ("GNUmakefile", "makefile", "Makefile")]),
    ("verb = dst AND command LIKE 'cmd.exe /c %'", ["dst || '.bat'", "dst || '.cmd'"]),
    (
        "verb = 'env'",
        [
            "substr(src, 6, instr(src, ':') - 6) || '/' || dst",
            "substr(src, instr(src, ':') + 1) || '/' || dst",
        ],
    ),
    (
        "verb = 'import-module'",
        [
            f"iif(src GLOB '1.*' AND substr(src, 3) + 0 < {minor}, NULL, "
            f"'{_MODULE_DIRECTORY}' || dst || '/1.{minor}')"
            for minor in (10, 9, 8)
        ],
    ),
)
# Each query yields a run, a rank and a location. The lowest rank with content is the one used.
_RUNS = (
    *(
        f"SELECT id, {rank}, host || ':' || ({location}) FROM operations WHERE {condition}"
        for condition, locations in _SEARCHES
        for rank, location in enumerate(locations)
    ),
    *(
        f"SELECT id, {rank}, node || ':' || {location} FROM auditd "
        "WHERE proctitle LIKE '/usr/libexec/%'"
        for rank, location in enumerate(
            ["proctitle"]
            + [f"'{path}' || substr(proctitle, 14) || '.service'" for path in _UNIT_DIRECTORIES]
        )
    ),
    """SELECT c.id, 0, i.name || ifnull(':' || (i.request ->> 'qualifier'), '')
       FROM calls i JOIN calls c ON c.session = i.name WHERE i.operation = 'Invoke'""",
    """SELECT id, 0, coalesce(replace(response ->> '$.tasks[0].image', '@', ':'),
       request ->> 'taskDefinition') FROM calls WHERE operation = 'RunTask'""",
    "SELECT id, 0, substr(src, 6) FROM operations WHERE src LIKE 's3://%'",
    """SELECT r.id, -v.id, v.name || ':' || v.version FROM (
         SELECT id, request ->> 'taskDefinition' name FROM calls WHERE operation = 'RunTask'
         UNION ALL SELECT id, substr(src, 6) FROM operations WHERE src LIKE 's3://%' LIMIT -1) r
       JOIN calls v ON v.name = r.name AND v.id < r.id""",
    """SELECT id, 0, ifnull(rtrim(substr(request ->> '$.parameters.commands[0]', 7), '}'),
       (request ->> 'documentName') || ':' || ifnull(request ->> 'documentVersion', '$DEFAULT'))
       FROM calls WHERE operation = 'SendCommand'""",
)
_ASSIGNMENTS = (
    *(
        f"SELECT id, host || ':' || ({destination}), host || ':' || ({source}), {is_link} "
        f"FROM operations o WHERE {condition}"
        for is_link, rules in enumerate((_COPIES, _LINKS))
        for condition, destination, source in rules
    ),
    *_OTHER_ASSIGNMENTS,
    *(
        f"SELECT id, {destination}, {source}, 0 FROM calls WHERE {condition}"
        for condition, destination, source in _CLOUD_COPIES
    ),
)
TABLES = {
    "operations": _OPERATIONS,
    "calls": _CALLS,
    "assignments": f"""WITH q(id, destination, source, is_link) AS (
        {" UNION ALL ".join(_ASSIGNMENTS)}) SELECT * FROM q""",
    "runs": f"WITH q(id, rank, location) AS ({' UNION ALL '.join(_RUNS)}) SELECT * FROM q",
}
# Each query yields (effect, cause).
CAUSE_QUERIES = [
    f"""WITH steps(run, rank, location, until, writer) AS (
          SELECT id, rank, location, id, NULL FROM runs UNION ALL
          SELECT run, rank, source || substr(location, length(destination) + 1),
            iif(is_link, until, id), iif(source IS NULL, id, NULL)
          FROM steps CROSS JOIN assignments a ON a.rowid = (SELECT rowid FROM assignments
            WHERE destination IN (location, {_get_directory("location")}) AND id < until
            ORDER BY id DESC LIMIT 1))
        SELECT run, writer FROM (SELECT run, writer, min(rank) FROM steps
          WHERE writer IS NOT NULL GROUP BY run)""",
    """SELECT c.id, p.id FROM github c JOIN github p ON p.repo = c.repo AND p.id < c.id
       WHERE c.event = 'pull_request_target' AND p.action = 'git.push'
       AND p.head_sha != c.head_sha""",
]
