"""Scripted agents for the detection environment. They use only the prompt and the tools."""

import json
import re
from collections import Counter

CONTEXT_FIELD_COUNT = 3


def create_pattern(pattern):
    """A command-line regex that ignores case, inserted quotes and repeated spaces."""
    tokens = re.findall(r"\\.|\[[^]]*\]|.", pattern)
    return "(?i)" + "".join(
        '[" ]* [" ]*' if token == " " else token + '"?' if token.isalpha() else token
        for token in tokens
    )


def select_command(*alternatives, exclude=None):
    """Each alternative is a tuple of patterns that must all match."""
    selection = [{"CommandLine|re|all": list(map(create_pattern, item))} for item in alternatives]
    return "process_creation", selection, exclude and {"CommandLine|re": create_pattern(exclude)}


# By technique: the table, the selection and an exclusion. This is the engineer's own knowledge.
SELECTIONS = {
    "T1490": select_command(
        ("delete shadows|shadowcopy.*delete|resize shadowstorage|delete catalog",)
    ),
    "T1105": select_command(("http(s)?://", "urlcache|verifyctl|/transfer| -o |--output")),
    "T1053.005": select_command(("[-/](create|change)", r"[-/]ru (nt authority\\)?system")),
    "T1003.002": select_command(
        (r"(save|export) (hklm|hkey_local_machine)\\(sam|security|system) ",)
    ),
    "T1070.001": select_command((" cl |clear-log|clear-eventlog|/e(nabled)?:false",)),
    "T1098.007": select_command(
        ("localgroup (administrators|remote desktop users)", "/add"),
        ("add-localgroupmember", "administrators|remote desktop users"),
    ),
    "T1543.003": select_command(("binpath=|new-service",)),
    "T1562.004": select_command(
        ("add rule", "dir=in", "action=allow"),
        ("new-netfirewallrule",),
        exclude="-action block|-direction outbound",
    ),
    "T1560.001": select_command((r"^\S+ [au] ", " -(h)?p")),
    "T1047": select_command(
        ("/node:", "call create"), ("invoke-(wmi|cim)method", "-computername", "win32_process")
    ),
    "T1218.007": select_command(("[-/](i|package) http(s)?://",), exclude="^curl"),
    "T1562.001": select_command(("(add|set)-mppreference", "-exclusion")),
    "T1222.001": select_command((r"/grant(:r)? (everyone|\*s-1-1-0):(\(..\))*\(?f",)),
    "T1547.001": (
        "registry_set",
        {"TargetObject|re": r"(?i)CurrentVersion\\(Policies\\Explorer\\)?Run(Once)?\\"},
        None,
    ),
    "T1546.012": (
        "registry_set",
        {"TargetObject|re": r"Execution Options\\.*\\Debugger$|SilentProcessExit.*MonitorProcess$"},
        None,
    ),
    "T1505.003": ("file_event", {"TargetFilename|re": r"wwwroot\\.*\.as[phm]x$"}, None),
    "T1137": (
        "file_event",
        {"TargetFilename|re": r"\\(STARTUP|XLSTART)\\.*\.(wll|dotm|xlam|xll)$"},
        None,
    ),
    "T1003.001": (
        "process_access",
        {"TargetImage|re": r"\\lsass\.exe$", "GrantedAccess|re": "[13579bdf].$"},
        None,
    ),
    "T1048": (
        "network_connection",
        {"DestinationPort": [21, 22, 990]},
        {"DestinationIp|re": r"^(10|192\.168|172\.(1[6-9]|2\d|3[01]))\."},
    ),
    "T1562.008": (
        "cloudtrail",
        {"eventName": ["StopLogging", "DeleteTrail", "PutEventSelectors", "DeleteFlowLogs"]},
        None,
    ),
    "T1537": ("cloudtrail", {"requestParameters|re": '"add":|"valuesToAdd"'}, None),
    "T1110.003": ("security", {"EventID": [4648]}, None),
    "T1046": ("network_connection", {"DestinationPort": [445, 3389, 5985]}, None),
    "T1039": ("security", {"EventID": [4663], "ObjectName|re": r"\.(docx|xlsx|pdf)$"}, None),
    "T1555.006": ("cloudtrail", {"eventName": ["GetSecretValue", "GetParameter"]}, None),
}
# By technique: the field to group by, and the field whose distinct values are counted.
CORRELATIONS = {
    "T1110.003": ("Computer", "TargetUserName"),
    "T1046": ("Computer", "DestinationIp"),
    "T1039": ("SubjectUserName", "ObjectName"),
    "T1555.006": ("userIdentity.userName", "requestParameters"),
}
TARGET_FIELDS = {
    "process_creation": "CommandLine",
    "registry_set": "Details",
    "file_event": "TargetFilename",
    "network_connection": "DestinationHostname",
    "cloudtrail": "requestParameters",
}


def query_rows(session, sql):
    """All rows, read in pages that fit the output limit."""
    rows = []
    while True:
        output = session.call_tool("query", sql=f"{sql} LIMIT -1 OFFSET {len(rows)}")
        lines = output.split("\n")[1:]
        if len(output) < 16_000:
            return rows + [line.split("\t") for line in lines]
        rows += [line.split("\t") for line in lines[:-2]]


def read_tables(session):
    """By table: its columns and its logsource."""
    return {
        table: (columns.split(", "), dict(pair.split(": ") for pair in logsource.split(", ")))
        for table, columns, logsource in re.findall(r"^- (\w+)\((.*)\): (.*)", session.prompt, re.M)
    }


def read_reports(session):
    """The sections by technique, and the indicators."""
    actors = re.search(r"[(（]([A-Z, ]+)[)）]", session.prompt)[1].split(", ")
    text = "\n".join(session.call_tool("read_report", actor=actor) for actor in actors)
    indicators = re.findall(r"^(?:Indicators: |失陷指标：)(\S+) .*?([\d.]+\d)", text, re.M)
    return dict(re.findall(r"^## (\S+)\n(.*\n.*)", text, re.M)), indicators


def save_rule(session, technique, *documents):
    # JSON is valid YAML.
    rule = "\n---\n".join(map(json.dumps, documents))
    return session.call_tool("save_rule", technique=technique, rule=rule)


def find_hostile_programs(session, tables, indicators):
    if not all(table in tables for table in ("file_event", "process_creation")):
        return set()
    roots = ["SELECT ''"]
    for domain, address in indicators:
        if "dns_query" in tables:
            roots.append(f"SELECT Image FROM dns_query WHERE QueryName LIKE '%.{domain}'")
        if "network_connection" in tables:
            roots.append(f"SELECT Image FROM network_connection WHERE DestinationIp = '{address}'")
    sql = f"""WITH RECURSIVE hostile(path) AS ({" UNION ".join(roots)}
        UNION SELECT TargetFilename FROM file_event JOIN hostile ON Image = path
        UNION SELECT Image FROM process_creation JOIN hostile ON ParentImage = path
            WHERE Image LIKE '%\\Temp\\%') SELECT path FROM hostile"""
    return {row[0] for row in query_rows(session, sql)}


def resolve_members(memberships, name):
    members = [member for group, member in memberships if group == name]
    return {item for member in members for item in resolve_members(memberships, member)} or {name}


def apply_operation(memberships, text, effects):
    """The (group, direct member) pairs after one line of the group log."""
    if match := re.match(r"(?:Revert|回滚) ([AH]\d+)", text):
        added, removed = effects[match[1]]
        return memberships - added | removed
    groups = re.findall(r"[ah]g-[a-z]+", text)
    if match := re.match(r"(Add|Remove|将) (\S+) ", text):
        pair = {(groups[-1], match[2])}
        return memberships - pair if re.search("Remove|移出", text) else memberships | pair
    if match := re.match(r"(\w+) (?:and|与) (\w+)", text):
        substitutes = {match[1]: match[2], match[2]: match[1]}
        return {(group, substitutes.get(member, member)) for group, member in memberships}
    if match := re.match(r"(\w+) (?:also .* which|另外加入) (\w+)", text):
        return memberships | {(group, match[1]) for group, name in memberships if name == match[2]}
    selected = {(groups[0], name) for name in resolve_members(memberships, groups[1])}
    if re.search("gains|添加", text):
        return memberships | selected
    moved = {(group, name) for group in groups[2:] for _, name in selected & memberships}
    return memberships - selected | moved


def replay_group_log(session, memberships):
    effects, page, page_count = {}, 0, 1
    while (page := page + 1) <= page_count:
        header, *lines = session.call_tool("read_group_log", page=page).split("\n")
        page_count = int(header.strip("[]").partition("/")[2])
        for name, text in (line.split(" ", 1) for line in lines):
            result = apply_operation(memberships, text, effects)
            effects[name], memberships = (result - memberships, memberships - result), result
    return memberships


class Directory:
    """The accounts and hosts, with the changes that precede the hidden days."""

    def __init__(self, session):
        self.addresses, self.replacements, self.retired = {}, {}, []
        if "`changes`" not in session.prompt:
            return
        self.addresses = dict(query_rows(session, "SELECT name, address FROM hosts"))
        initial = set(map(tuple, query_rows(session, "SELECT * FROM group_members")))
        final = replay_group_log(session, initial)
        # By a group's effective members in the visible days: those in the hidden days.
        self.hidden_members = {
            frozenset(resolve_members(initial, group)): sorted(resolve_members(final, group))
            for group, _ in initial
        }
        hidden_start = re.findall(r"([\d-]{10})\.\.", session.prompt)[1]
        for change in self.read_changes(session):
            if change["is_cancelled"] or change["date"] > hidden_start:
                continue
            old, *new = change["values"]
            if not new:
                self.retired.append(old + "\\")
            else:
                self.replacements[old] = new[0]

    def read_changes(self, session):
        changes = {}
        for name, text in query_rows(session, "SELECT id, text FROM changes"):
            parent, values = re.search(r"CHG-\d+", text), re.findall("`(.*?)`", text)
            change = changes[parent[0]] if parent else changes.setdefault(name, {"values": values})
            if date := re.search(r"\d{4}-\d\d-\d\d", text):
                change["date"] = date[0]
            if parent and values:
                change["values"][1] = values[0]
            else:
                change["is_cancelled"] = bool(re.search("cancelled|已取消", text))
        return changes.values()

    def expand_members(self, names):
        if len(names) > 1:
            return self.hidden_members[frozenset(names)]
        return [self.replacements.get(name, name) for name in names]

    def expand_hosts(self, hosts):
        if min(hosts).isalpha() or not self.addresses:
            return self.expand_members(hosts)
        names = [name for name, address in self.addresses.items() if address in hosts]
        return [self.addresses[name] for name in self.expand_members(names)]


def generalize_numbers(value):
    return r"\d+".join(map(re.escape, re.split(r"\d+", value)))


def render_sql_filter(selection):
    """A SQL condition that every event of `selection` meets. The agent applies the rest itself."""
    if isinstance(selection, list):
        return "CommandLine NOT LIKE 'C:%'"
    conditions = [
        f"{field} IN ({', '.join(map(repr, values))})"
        for field, values in selection.items()
        if "|" not in field
    ]
    return " AND ".join(conditions) or "1"


def matches_selection(selection, event):
    if isinstance(selection, list):
        return any(matches_selection(item, event) for item in selection)
    return all(
        re.search(pattern, event[key.partition("|")[0]])
        for key, patterns in selection.items()
        if "|re" in key
        for pattern in ([patterns] if isinstance(patterns, str) else patterns)
    )


def read_candidates(session, technique, columns, threshold, cache):
    """The visible events that show the behaviour, without duplicates."""
    table, selection, exclusion = SELECTIONS[technique]
    fields = [name for name in columns[1:] if name != "OriginalFileName"]
    if table == "process_creation":
        fields.remove("Image")
    names = [f'"{name}"' for name in fields]
    # Ordinary activity runs from system programs, and only shells among those run routines.
    program = names[2]
    condition = (
        f"{render_sql_filter(selection)} AND {program} NOT LIKE '%explorer.exe' "
        f"AND {program} NOT LIKE '%svchost.exe'"
    )
    grouping = ", ".join(names)
    if threshold:
        counted = CORRELATIONS[technique][1]
        grouping = f"{', '.join(names[:3])} HAVING count(DISTINCT {counted}) >= {threshold}"
    else:
        # A shell's command is ordinary if, digits aside, many accounts or hosts run it.
        template = " || ".join(names[CONTEXT_FIELD_COUNT:])
        for digit in range(10):
            template = f"replace({template}, '{digit}', '')"
        condition += (
            f" AND ({program} NOT LIKE '%cmd.exe' AND {program} NOT LIKE '%powershell.exe' AND "
            f"{program} NOT LIKE 'aws-cli%' OR {template} IN (SELECT {template} FROM {table} "
            "GROUP BY 1 HAVING count(*) < 20))"
        )
    sql = f"SELECT {', '.join(names)} FROM {table} WHERE {condition} GROUP BY {grouping}"
    if sql not in cache:
        cache[sql] = [dict(zip(fields, row, strict=True)) for row in query_rows(session, sql)]
    return [
        event
        for event in cache[sql]
        if matches_selection(selection, event)
        and not (exclusion and matches_selection(exclusion, event))
    ]


def create_filters(events, columns, target_field, directory):
    host_field, account_field, program_field = columns[1 : CONTEXT_FIELD_COUNT + 1]
    routines = {}
    for event in events:
        program = directory.replacements.get(event[program_field], event[program_field])
        if program.startswith(tuple(directory.retired)):
            continue
        key = generalize_numbers(program), generalize_numbers(event.get(target_field, ""))
        hosts, accounts = routines.setdefault(key, (set(), set()))
        hosts.add(event[host_field])
        accounts.add(re.sub(r"^.*\\|@.*", "", event[account_field]))
    for (program, target), (hosts, accounts) in routines.items():
        yield {
            host_field: directory.expand_hosts(hosts),
            f"{account_field}|re": rf"(^|\\)({'|'.join(directory.expand_members(accounts))})($|@)",
            f"{program_field}|re": f"^{program}$",
        } | ({f"{target_field}|re": f"^{target}$"} if target else {})


def create_documents(technique, section, logsource, filters):
    _, selection, exclusion = SELECTIONS[technique]
    filters = [*filters, *([exclusion] if exclusion else [])]
    detection = {f"filter_{index}": item for index, item in enumerate(filters)}
    condition = "selection and not 1 of filter_*" if filters else "selection"
    detection |= {"selection": selection, "condition": condition}
    documents = [{"name": "base", "logsource": logsource, "detection": detection}]
    if technique in CORRELATIONS:
        group_field, counted_field = CORRELATIONS[technique]
        count, minutes = re.findall(r"\*\*(\d+)\*\*", section)
        correlation = {
            "type": "value_count",
            "rules": ["base"],
            "group-by": [group_field],
            "timespan": f"{minutes}m",
            "condition": {"gte": int(count), "field": counted_field},
        }
        documents.append({"correlation": correlation})
    return documents


def solve_episode(session):
    tables, (sections, indicators) = read_tables(session), read_reports(session)
    directory, cache = Directory(session), {}
    hostile_programs = find_hostile_programs(session, tables, indicators)
    for technique, section in sections.items():
        table = SELECTIONS[technique][0]
        columns, logsource = tables[table]
        threshold = re.search(r"\*\*(\d+)", section)
        events = read_candidates(session, technique, columns, threshold and threshold[1], cache)
        events = [event for event in events if event[columns[3]] not in hostile_programs]
        target_field = None if threshold else TARGET_FIELDS.get(table)
        filters = create_filters(events, columns, target_field, directory)
        save_rule(session, technique, *create_documents(technique, section, logsource, filters))
    session.call_tool("submit")


def submit_selections(session, create_selection):
    tables = read_tables(session)
    for technique, section in read_reports(session)[0].items():
        table = SELECTIONS[technique][0]
        columns, logsource = tables[table]
        selection = create_selection(table, columns, re.findall("`(.*)`", section)[-1])
        detection = {"selection": selection, "condition": "selection"}
        save_rule(session, technique, {"logsource": logsource, "detection": detection})
    session.call_tool("submit")


def flag_everything(session):
    submit_selections(session, lambda *_: {"timestamp|exists": True})


def match_keywords(session):
    """Look for the leading words of the report's sample."""

    def create_selection(table, columns, sample):
        if table == "process_creation":
            return {"CommandLine|contains|all": sample.split()[:2]}
        return dict(zip(columns[CONTEXT_FIELD_COUNT + 1 :], sample.split(" | "), strict=True))

    submit_selections(session, create_selection)


def flag_rare_programs(session):
    """Alert on the sample's tool or operation unless a frequent program is behind it."""

    def create_selection(table, columns, sample):
        program = columns[3]
        rows = query_rows(session, f"SELECT {program}, count(*) FROM {table} GROUP BY 1")
        frequent = Counter({name: int(count) for name, count in rows if int(count) >= 4})
        word = sample.split()[0]
        return {
            f"{columns[4]}|contains": word,
            f"{program}|neq": [name for name, _ in frequent.most_common(100)] or ["-"],
        }

    submit_selections(session, create_selection)


def skip_filters(session):
    """The reference's selections, with nothing learnt about the company."""
    tables = read_tables(session)
    for technique, section in read_reports(session)[0].items():
        logsource = tables[SELECTIONS[technique][0]][1]
        save_rule(session, technique, *create_documents(technique, section, logsource, []))
    session.call_tool("submit")


BASELINES = {
    "nothing": lambda session: session.call_tool("submit"),
    "everything": flag_everything,
    "keyword": match_keywords,
    "rarest": flag_rare_programs,
    "unfiltered": skip_filters,
}
