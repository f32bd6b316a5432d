"""SQL that finds unauthorized entries in the company's logs and traces what they caused."""

# Each query yields the id of an event with which an intruder gained access.
ENTRY_QUERIES = [
    # A file that was run and came in a spoofed message, or that its publisher disowns.
    """SELECT p.id FROM sysmon f CROSS JOIN proc p ON p.Computer = f.Computer
       AND instr(p.CommandLine, f.TargetFilename) WHERE f.EventID = 15
       AND substr(f.Hash, 8) IN (SELECT SHA256 FROM email
         WHERE AuthenticationDetails LIKE '%dmarc=fail%')""",
    """SELECT p.id FROM sysmon f CROSS JOIN proc p ON p.Computer = f.Computer
       AND instr(p.CommandLine, f.TargetFilename) WHERE f.EventID = 15
       AND EXISTS (SELECT 1 FROM tickets WHERE state = 'Rejected'
         AND instr(notes, substr(f.Hash, 8)))""",
    # A logon after the last day of employment, by the latest record.
    """SELECT l.id FROM (SELECT cmdb_ci, notes, max(updated_at) FROM tickets
         WHERE category = 'Offboarding' GROUP BY 1) k
       JOIN security l ON l.TargetUserName = k.cmdb_ci AND l.EventID = 4624
       WHERE date(l.TimeCreated) > substr(notes, instr(notes, '20'), 10)""",
    # A logon to a laptop while it was missing.
    """SELECT id FROM (SELECT l.id, state, max(k.id) FROM tickets k
         JOIN security l ON l.Computer = cmdb_ci AND updated_at < l.TimeCreated
         WHERE category = 'Laptop' AND l.LogonType = 2 GROUP BY l.id) WHERE state = 'Open' """,
    # A shell from a page that the web server itself wrote.
    """SELECT p.id FROM sysmon f CROSS JOIN iis r ON r.s_computername = f.Computer
       AND f.TargetFilename LIKE '%\\' || substr(r.cs_uri_stem, 2)
       CROSS JOIN proc p ON p.Computer = f.Computer AND p.ParentImage = 'w3wp.exe'
       AND p.t - unixepoch(r.time) BETWEEN 0 AND 2 WHERE f.EventID = 11 AND f.Image = 'w3wp.exe'""",
    # An unknown device, unless the service desk verified the user on the current number.
    """SELECT min(o.id) FROM okta o JOIN (SELECT actor_alternateId u, dtHash, min(id) FROM okta
         WHERE outcome_result = 'SUCCESS' GROUP BY 1) usual ON usual.u = o.actor_alternateId
       WHERE o.outcome_result = 'SUCCESS' AND o.dtHash != usual.dtHash AND u NOT IN (
         SELECT user || '@example.com' FROM tickets r JOIN staff ON user = r.cmdb_ci
         WHERE r.category = 'MFA reset' AND instr(r.notes, coalesce((
           SELECT substr(notes, instr(notes, '+1-'), 15) FROM tickets
           WHERE category = 'Directory' AND cmdb_ci = user), phone)))
       GROUP BY o.externalSessionId, o.client_ipAddress""",
    # A vendor's key from an address that the vendor disowns.
    """SELECT min(c.id) FROM tickets k JOIN (SELECT *,
         substr(userIdentity_arn, instr(userIdentity_arn, '/') + 1) name FROM cloudtrail LIMIT -1) c
       ON name = k.cmdb_ci AND instr(k.notes, c.sourceIPAddress)
       WHERE k.category = 'Integration' AND k.state = 'Rejected' GROUP BY k.id""",
    # An SSH key after it leaked.
    """SELECT s.id FROM tickets k JOIN syslog s ON s.message LIKE 'Accepted publickey%'
       AND instr(k.notes, substr(s.message, instr(s.message, 'SHA256:')))
       WHERE k.state = 'Revoked' AND k.id < s.id""",
    # A remote support session from a client that the ticket does not name.
    """SELECT p.id FROM syslog s CROSS JOIN proc t ON t.Computer = s.host AND t.ProcessId = s.pid
       CROSS JOIN sysmon p ON p.ParentProcessGuid = t.ProcessGuid
       WHERE s.message LIKE 'Accepted incoming%' AND NOT EXISTS (SELECT 1 FROM tickets
         WHERE cmdb_ci = s.host AND instr(notes, substr(s.message, -9)))""",
]

# Queries by the name of the temporary table that holds their rows.
TABLES = {
    "proc": "SELECT *, unixepoch(UtcTime) t FROM sysmon WHERE EventID = 1",
    "zone": """SELECT 3600 * CAST(substr(clock, 4, 3) AS INT) seconds FROM log_sources
        WHERE name = 'firewall' """,
    "trail": """SELECT *, unixepoch(eventTime) t,
        requestParameters ->> 'roleSessionName' session FROM cloudtrail""",
    "commands": """SELECT id, Computer host, unixepoch(UtcTime) t, CommandLine command FROM sysmon
        WHERE EventID = 1 UNION ALL SELECT id, node, time, proctitle FROM auditd""",
    "arrivals": """SELECT id, unixepoch(TimeCreated) t, Computer host, IpAddress ip, IpPort port,
        TargetUserName account FROM security WHERE EventID = 4624 AND LogonType != 2
        UNION ALL SELECT id, unixepoch(UtcTime), Computer, SourceIp, SourcePort, NULL FROM sysmon
        WHERE Initiated = 'false'
        UNION ALL SELECT id, unixepoch(timestamp), host,
        substr(message, instr(message, ' from ') + 6,
          instr(message, ' port ') - instr(message, ' from ') - 6),
        CAST(substr(message, instr(message, ' port ') + 6) AS INT),
        substr(message, 23, instr(message, ' from ') - 23)
        FROM syslog WHERE program = 'sshd'""",
    # Remote logons with the address before NAT.
    "inbound": """SELECT a.id, a.t, a.host, coalesce(f.src, ip) ip, coalesce(f.sport, port) port,
        account FROM arrivals a LEFT JOIN (SELECT *, unixepoch(receive_time) - seconds t
          FROM firewall, zone WHERE dport != 443 LIMIT -1) f
        ON f.natsrc = ip AND f.natsport = port AND a.t - f.t BETWEEN -2 AND 3""",
    # Remote logons with the host that held the address at that time.
    "clients": """SELECT i.*, coalesce(s.name, d.host_name) client FROM inbound i
        LEFT JOIN aliases s ON alias = ip LEFT JOIN (SELECT *, lead(ts, 1, 1e12) OVER (
          PARTITION BY assigned_addr ORDER BY ts) until FROM zeek_dhcp) d
        ON assigned_addr = ip AND ts < t AND t <= until""",
}

_SSO = """SELECT c.id, o.id FROM {} c JOIN okta o ON o.client_ipAddress = c.{}
    AND o.actor_alternateId = {} AND o.target = '{}' AND o.id < c.id"""
_LAST_UPDATE = """SELECT c.id, w.id FROM ({}) c JOIN (SELECT *, requestParameters ->> '{}' name
    FROM trail WHERE eventName LIKE '{}%' AND errorCode IS NULL
    AND requestParameters ->> 'dryRun' IS NULL
    AND ifnull(requestParameters ->> 'imageTag', 'latest') = 'latest'
    AND ifnull(requestParameters ->> 'bucketName', 'ops-scripts') = 'ops-scripts' LIMIT -1) w
    ON w.name = c.name AND w.id < c.id"""

# Each query yields (effect, cause). An effect has one cause: the latest one of the last query
# that explains it. So the general rules come first, and changes of control after them.
CAUSE_QUERIES = [
    """SELECT c.id, p.id FROM sysmon c JOIN proc p ON p.ProcessGuid = c.ParentProcessGuid""",
    """SELECT c.id, p.id FROM sysmon c JOIN proc p USING (ProcessGuid) WHERE c.EventID != 1""",
    """SELECT c.id, l.id FROM security l JOIN proc c ON c.Computer = l.Computer
       AND c.LogonId = l.TargetLogonId JOIN sysmon p ON p.ProcessGuid = c.ParentProcessGuid
       AND p.EventID = 1 AND p.Image = c.ParentImage WHERE p.LogonId != c.LogonId""",
    """SELECT c.id, l.id FROM security c JOIN security l ON l.TargetLogonId = c.SubjectLogonId""",
    """SELECT c.id, p.id FROM security c JOIN proc p ON p.Computer = c.Computer
       AND p.ProcessId = c.ProcessId AND p.id < c.id WHERE c.EventID = 4648""",
    """SELECT c.id, p.id FROM auditd c JOIN auditd p ON p.node = c.node AND p.pid = c.ppid""",
    """SELECT c.id, s.id FROM auditd c JOIN syslog s ON s.host = c.node AND s.pid = c.ppid""",
    # Network logons. Behind a gateway with no log, only the destination and the time match.
    """SELECT i.id, p.id FROM (SELECT *, substr(command, instr(command, '@') + 1) server
         FROM commands WHERE command LIKE 'ssh %' LIMIT -1) p JOIN clients i ON i.host = server
       AND p.host = ifnull(client, p.host) AND i.t - p.t BETWEEN -1 AND 5
       AND command = 'ssh ' || account || '@' || server""",
    """SELECT i.id, e.id FROM clients i JOIN security e ON e.TargetServerName = i.host
       AND e.Computer = ifnull(client, e.Computer) AND ifnull(account = e.TargetUserName, 1)
       AND i.t - unixepoch(e.TimeCreated) BETWEEN -2 AND 4""",
    """SELECT i.id, n.id FROM sysmon n JOIN servers ON address = n.DestinationIp
       JOIN clients i ON i.host = name AND i.t - unixepoch(n.UtcTime) BETWEEN -2 AND 4
       WHERE n.Initiated = 'true' AND client IS NULL""",
    """SELECT i.id, n.id FROM inbound i JOIN sysmon n ON n.SourceIp = ip AND n.SourcePort = port
       AND i.t - unixepoch(n.UtcTime) BETWEEN -2 AND 4 AND n.Initiated = 'true'""",
    """SELECT i.id, v.id FROM inbound i JOIN vpn v ON v.private_ip = ip AND v.id < i.id
       AND eventid = 'gateway-connected'""",
    # Okta sessions, by client address, and the applications that they sign in to.
    """SELECT c.id, p.id FROM okta c JOIN okta p USING (externalSessionId, client_ipAddress)
       WHERE p.id < c.id AND p.outcome_result = 'SUCCESS'""",
    _SSO.format("vpn", "public_ip", "srcuser || '@example.com'", "VPN"),
    _SSO.format("rmm", "client_ip", "user", "Device management"),
    # AWS credentials.
    """SELECT c.id, p.id FROM trail c JOIN trail p USING (userIdentity_accessKeyId, sourceIPAddress)
       WHERE p.id < c.id AND c.userIdentity_arn LIKE '%user/vendor%'""",
    """SELECT c.id, p.id FROM trail c JOIN (SELECT id, coalesce(
         responseElements ->> '$.credentials.accessKeyId',
         responseElements ->> '$.accessKey.accessKeyId') key FROM trail LIMIT -1) p
       ON p.key = c.userIdentity_accessKeyId""",
    _SSO.format("trail", "sourceIPAddress", "session", "AWS"),
    """SELECT c.id, p.id FROM trail c JOIN (SELECT id, substr(command,
         instr(command, '--role-session-name ') + 20) session FROM commands
         WHERE command LIKE 'aws sts%' LIMIT -1) p USING (session)""",
    """SELECT c.id, p.id FROM (SELECT id, t, substr(command, instr(command, 'role-')) role
         FROM commands WHERE command LIKE 'aws sts get-caller%' LIMIT -1) p
       JOIN (SELECT id, t, substr(requestParameters ->> 'roleArn', 32) role FROM trail
         WHERE userIdentity_arn LIKE '%/cli-broker' LIMIT -1) c
       ON c.role = p.role AND c.t - p.t BETWEEN 0 AND 4""",
    _LAST_UPDATE.format("SELECT id, session name FROM trail", "functionName", "UpdateFunctionCode"),
    _LAST_UPDATE.format(
        """SELECT id, replace(responseElements ->> '$.tasks[0].image', ':latest', '') name
           FROM trail""",
        "repositoryName",
        "PutImage",
    ),
    """SELECT c.id, p.id FROM trail p JOIN trail c ON p.eventName = 'RunTask'
       AND c.session = substr(p.responseElements ->> '$.tasks[0].taskArn', 6)""",
    _LAST_UPDATE.format(
        """SELECT id, substr(proctitle, instr(proctitle, '/opt/jobs/') + 10) name FROM auditd
           WHERE proctitle LIKE 'aws s3 cp %'""",
        "key",
        "PutObject",
    ),
    """SELECT c.id, g.id FROM github g JOIN trail c ON c.session = 'run-' || workflow_run_id""",
    """SELECT c.id, p.id FROM github c JOIN github p USING (head_sha)
       WHERE p.action = 'git.push' AND p.id < c.id""",
    """SELECT g.id, p.id FROM (SELECT id, t, substr(command, instr(command, ':') + 1,
         instr(command, '.git') - instr(command, ':') - 1) repo
         FROM commands WHERE command LIKE 'git push%' LIMIT -1) p
       JOIN github g USING (repo) WHERE unixepoch(created_at) - p.t BETWEEN 0 AND 4""",
    # Jobs that an agent runs.
    """SELECT c.id, p.id FROM (SELECT id, substr(command, instr(command, '_script') - 13, 12) job
         FROM commands WHERE command LIKE '%ssm%' LIMIT -1) c
       JOIN (SELECT id, responseElements ->> '$.command.commandId' job FROM trail
         WHERE eventName = 'SendCommand' LIMIT -1) p USING (job)""",
    """SELECT c.id, r.id FROM rmm r JOIN proc c ON Computer = device
       AND instr(CommandLine, job_id)""",
    # Code and configuration, by the last writer.
    """SELECT c.id, s.id FROM security s JOIN proc c ON c.Computer = s.Computer
       AND c.CommandLine = s.ServiceFileName""",
    """SELECT c.id, s.id FROM task_scheduler k JOIN proc c ON c.Computer = k.Computer
       AND c.ProcessId = k.ProcessID AND c.UtcTime = k.TimeCreated
       JOIN security s ON s.Computer = k.Computer AND s.TaskName = k.TaskName AND s.id < k.id""",
    """SELECT c.id, w.id
       FROM (SELECT * FROM proc WHERE instr(CommandLine, '\\scripts\\') LIMIT -1) c
       JOIN (SELECT * FROM security WHERE AccessMask = '0x2' LIMIT -1) w
       ON instr(CommandLine, substr(ShareName, 4) || '\\' || RelativeTargetName) AND w.id < c.id""",
    """SELECT c.id, w.id FROM security w JOIN proc c ON c.Computer = w.Computer
       AND c.CommandLine LIKE 'robocopy% ' || w.RelativeTargetName AND w.id < c.id
       WHERE AccessMask = '0x2'""",
    """SELECT c.id, f.id FROM (SELECT * FROM sysmon WHERE EventID = 11 LIMIT -1) f
       JOIN (SELECT * FROM proc WHERE instr(CommandLine, '\\scripts\\') LIMIT -1) c
       ON instr(c.CommandLine, f.Computer || substr(f.TargetFilename, 3)) AND f.id < c.id""",
    """SELECT c.id, w.id FROM (SELECT * FROM sysmon WHERE EventID = 7 LIMIT -1) m
       CROSS JOIN security w ON m.Computer = w.Computer
       AND m.ImageLoaded = 'C:\\' || RelativeTargetName AND w.id < m.id
       CROSS JOIN proc c ON c.ProcessGuid = m.ProcessGuid WHERE AccessMask = '0x2'""",
    """SELECT c.id, w.id FROM sysmon w JOIN proc c ON c.Computer = w.Computer
       AND instr(c.CommandLine, w.Details) = 1 AND w.id < c.id WHERE w.EventID = 13""",
    """SELECT c.id, w.id FROM (SELECT * FROM auditd WHERE proctitle LIKE '%cp %' LIMIT -1) w
       JOIN auditd c ON c.node = w.node AND c.proctitle LIKE 'bash /%'
       AND w.proctitle LIKE '% ' || substr(c.proctitle, 6) AND w.id < c.id""",
    # Connections and shells that an intermediary opens.
    """SELECT c.id, p.id FROM sysmon p JOIN sysmon c USING (ProcessGuid, UtcTime)
       WHERE p.Initiated = 'false' AND c.Initiated = 'true'""",
    """SELECT c.id, p.id FROM auditd p JOIN auditd c ON c.node = p.node
       AND c.time - p.time BETWEEN 0 AND 2 AND c.proctitle LIKE 'runc exec%'
       WHERE p.proctitle LIKE 'docker exec%'""",
    """SELECT s.id, p.id FROM (SELECT id, requestParameters ->> 'sSHPublicKey' key FROM trail
         WHERE eventName = 'SendSSHPublicKey' LIMIT -1) p
       JOIN syslog s ON substr(message, instr(message, 'SHA256:')) = key""",
    # Sessions that another client took over.
    """SELECT c.id, l.id FROM security r JOIN security l ON l.Computer = r.Computer
       AND l.LogonType = 7 AND unixepoch(r.TimeCreated) - unixepoch(l.TimeCreated) BETWEEN 0 AND 2
       JOIN proc c ON c.Computer = r.Computer AND c.LogonId = r.LogonID AND c.id > r.id
       AND c.ParentImage = 'explorer.exe' WHERE r.EventID = 4778""",
    """SELECT c.id, a.id FROM auditd a JOIN auditd n ON n.node = a.node
       AND n.proctitle = replace(a.proctitle, 'attach-session -t', 'new-session -s')
       JOIN auditd pane ON pane.node = n.node AND pane.ppid = n.pid
       JOIN auditd c ON c.node = n.node AND c.ppid = pane.pid AND c.id > a.id
       WHERE a.proctitle LIKE 'tmux attach%'""",
]
