"""The layout of each standard log source."""

from typing import NamedTuple


class Source(NamedTuple):
    product: str
    # "text" and "iso" show the time at `utc_offset`. "epoch", "epoch_ms" and "filetime" are UTC.
    time_format: str
    # The first column is the time.
    columns: tuple[str, ...]
    # None stands for the time zone of headquarters.
    utc_offset: int | None
    host_field: str = ""


# Each source's product, clock and fields. The first field is the time. Nested fields are joined
# with underscores, and a field that no event of the episode sets is left out.
_LAYOUTS = {
    "sysmon": (
        "Sysmon",
        "utc",
        "UtcTime Computer EventID ProcessGuid ProcessId Image CommandLine User LogonId "
        "ParentProcessGuid ParentProcessId ParentImage Initiated SourceIp SourcePort DestinationIp "
        "DestinationPort TargetFilename Hash ImageLoaded TargetObject Details",
    ),
    "security": (
        "Windows Security log",
        "utc",
        "TimeCreated Computer EventID TargetUserName TargetLogonId LogonType IpAddress IpPort "
        "SubjectUserName SubjectLogonId ProcessId TargetServerName ServiceName ServiceFileName "
        "TaskName ShareName RelativeTargetName AccessMask AccountName LogonID "
        "ClientAddress",
    ),
    "task_scheduler": ("Task Scheduler", "utc", "TimeCreated Computer EventID TaskName ProcessID"),
    "auditd": ("Linux audit, execve", "epoch", "time node pid ppid ses acct proctitle"),
    "syslog": ("Syslog", "local", "timestamp host program pid message"),
    "okta": (
        "Okta System Log",
        "utc",
        "published eventType actor_alternateId outcome_result client_ipAddress client_userAgent "
        "dtHash externalSessionId target",
    ),
    "cloudtrail": (
        "AWS CloudTrail",
        "utc",
        "eventTime eventSource eventName userIdentity_arn userIdentity_accessKeyId "
        "sourceIPAddress requestParameters responseElements errorCode",
    ),
    "github": (
        "GitHub audit log",
        "utc",
        "created_at action actor repo head_sha workflow_run_id event",
    ),
    "rmm": ("Device management console", "utc", "time user client_ip action device job_id"),
    "firewall": (
        "PAN-OS traffic log",
        "local",
        "receive_time src sport dst dport natsrc natsport action",
    ),
    "vpn": ("GlobalProtect", "local", "receive_time eventid srcuser public_ip private_ip"),
    "proxy": ("Web proxy, W3C format", "utc", "time c_ip cs_method cs_uri sc_status cs_bytes"),
    "iis": (
        "IIS, W3C format",
        "utc",
        "time s_computername c_ip cs_username cs_method cs_uri_stem cs_uri_query sc_status "
        "cs_user_agent",
    ),
    "email": (
        "Defender for Office 365",
        "utc",
        "Timestamp SenderFromAddress SenderMailFromDomain RecipientEmailAddress Subject "
        "AuthenticationDetails FileName SHA256",
    ),
    "zeek_dhcp": ("Zeek dhcp.log", "epoch", "ts host_name assigned_addr lease_time"),
    "zeek_dns": ("Zeek dns.log", "epoch", "ts id_orig_h query qtype_name rcode_name"),
    "tickets": ("Service desk", "utc", "updated_at category cmdb_ci state notes"),
}
# The field that names the host, in tables that a host stamps with its own clock.
_HOST_FIELDS = {
    "sysmon": "Computer",
    "security": "Computer",
    "task_scheduler": "Computer",
    "auditd": "node",
    "syslog": "host",
    "iis": "s_computername",
}
SOURCES = {
    table: Source(
        product,
        "epoch" if clock == "epoch" else "text",
        tuple(fields.split()),
        None if clock == "local" else 0,
        _HOST_FIELDS.get(table, ""),
    )
    for table, (product, clock, fields) in _LAYOUTS.items()
}
