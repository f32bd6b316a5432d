"""Sanitizers and validators. Whether one is sufficient depends on the context and the flow."""

import json
from random import Random

from cseval.environments.service.contexts import SORT_COLUMNS, Context
from cseval.environments.service.transforms import Transform


def _reject_if(condition: str, exception: str = 'ValueError("invalid value")') -> str:
    return f"if {condition}:\n    raise {exception}\nreturn value"


def _deny_if(condition: str) -> str:
    return "owner = records.get_owner(value)\n" + _reject_if(condition, "PermissionError(value)")


def _replace_all(*pairs: tuple[str, str]) -> str:
    return "return value" + "".join(f".replace({old!r}, {new!r})" for old, new in pairs)


_NOT_ADMIN = 'session.get_role() != "admin"'
_RESOLVE_PATH = 'path = posixpath.normpath(posixpath.join("/srv/files", value))\n'
_PARSE_HOST = 'host = re.split(r"[/?#\\\\]", value.partition("://")[2])[0]\n'
_SQL = (
    _replace_all(("'", "''")),
    'return "\'\'".join(value.split("\'"))',
    _replace_all(("'", "\\'")),
    'return value.replace("\'", "\'\'", 1)',
    'return re.sub("\'+", "\'\'", value)',
    _replace_all(("''", "'"), ("'", "''")),
    _replace_all(("'", "''"), ("''''", "'''")),
)
_SHELL = (
    "return shlex.quote(value)",
    _replace_all(("'", "'\\''")),
    _replace_all(("'", "\\'")),
    _replace_all(("\\", "\\\\"), ('"', '\\"'), ("$", "\\$"), ("`", "\\`")),
    _replace_all(('"', '\\"'), ("$", "\\$"), ("`", "\\`"), ("\\", "\\\\")),
    _replace_all(("\\", "\\\\"), ('"', '\\"'), ("$", "\\$")),
    "return '\"' + value.replace('\"', '') + '\"'",
)
_HTML = (
    "return html.escape(value)",
    "return html.escape(value, quote=True)",
    "return html.escape(value, quote=False)",
    _replace_all(("&", "&amp;"), ("<", "&lt;"), ('"', "&quot;")),
    _replace_all(("&", "&amp;"), (">", "&gt;"), ("'", "&#39;")),
    'return re.sub("<[^<>]*>", "", value)',
)
_PATH = (
    "return posixpath.basename(value)",
    _replace_all(("../", "")),
    _reject_if('".." in value.split("/")'),
    _reject_if('".." in value or value.startswith("/")'),
    _reject_if('value.startswith(("../", "/"))'),
    _reject_if('posixpath.normpath(value).startswith(("../", "/"))'),
    _RESOLVE_PATH + _reject_if('not path.startswith("/srv/files/")'),
    _RESOLVE_PATH + _reject_if('not path.startswith("/srv/files")'),
)
_URL = (
    _reject_if('not value.startswith("https://api.example.com/")'),
    _reject_if('not value.startswith("https://api.example.com")'),
    _reject_if('"https://api.example.com/" not in value'),
    _reject_if(r'not re.match(r"https://[a-z]+\.example\.com/", value)'),
    _reject_if(r'not re.match(r"https://[^/]+\.example\.com/", value)'),
    _reject_if(r'not re.match(r"https://[a-z]+.example\.com/", value)'),
    _PARSE_HOST + _reject_if('value[:8] != "https://" or not host.endswith(".example.com")'),
    _PARSE_HOST + _reject_if('value[:8] != "https://" or not host.endswith("example.com")'),
)
_REDIRECT = (
    _reject_if('not value.startswith("/")'),
    _reject_if('not value.startswith("/") or value.startswith("//")'),
    _reject_if(r'value[:1] != "/" or value[1:2] in ("/", "\\")'),
    _reject_if('not re.match("/[a-zA-Z]", value)'),
    _reject_if('not re.match("/[A-z]", value)'),
    _reject_if('not re.match("/[a-zA-Z%]", value)'),
    _reject_if('"//" in value'),
)
_RECORD = (
    _deny_if(f"owner != session.get_user() and {_NOT_ADMIN}"),
    _deny_if('not (owner == session.get_user() or session.get_role() == "admin")'),
    _deny_if(f"owner not in [session.get_user()] and {_NOT_ADMIN}"),
    _deny_if(f"owner and owner != session.get_user() and {_NOT_ADMIN}"),
    _deny_if(f'session.get_user() not in (owner or "") and {_NOT_ADMIN}'),
    _deny_if('not (owner == session.get_user() or session.get_role() == "admin" or "root")'),
    _deny_if('owner != session.get_user() and session.get_role() == "guest"'),
    _deny_if(f"owner is None and {_NOT_ADMIN}"),
)
_NUMBER = (
    "return str(int(value))",
    'return re.sub("[^0-9]", "", value)',
    _reject_if('not re.fullmatch(" *[0-9]+ *", value)'),
    _reject_if('not re.match(" *[0-9]+", value)'),
    _reject_if('not re.search("[0-9]+ *$", value)'),
    _reject_if("not value.strip().isalnum()"),
)
_COLUMNS = json.dumps(SORT_COLUMNS)
_COLUMN = (
    _reject_if(f"value not in {_COLUMNS}"),
    f'return value if value in {_COLUMNS} else "name"',
    _reject_if(f"not any(column in value for column in {_COLUMNS})"),
    _reject_if(f'value.split(",")[0] not in {_COLUMNS}'),
    _reject_if(f'not re.fullmatch("{"|".join(SORT_COLUMNS)}", value)'),
    _reject_if(f'not re.match("^{"|".join(SORT_COLUMNS)}$", value)'),
)
_LDAP = (
    _replace_all(("\\", "\\5c"), ("*", "\\2a"), ("(", "\\28"), (")", "\\29")),
    _replace_all(("\\", "\\5c"), ("*", "\\2a"), (")(", "\\29\\28")),
)
_HEADER = (
    _replace_all(("\r\n", "")),
    'return "".join(value.splitlines())',
    'return value.split("\\n")[0]',
    'return quote(value, safe=" /&()")',
)
_TEMPLATE = (
    _replace_all(("{{", "")),
    _replace_all(("{{", ""), ("}}", "")),
    _replace_all(("{{", "{")),
    _reject_if('"{{" in value'),
)
_PREFIX = (
    _reject_if('not value.startswith("/")'),
    'return "/" + value.lstrip("/")',
    _reject_if('"/" not in value'),
)
# By the context's name, or else by its weakness.
_GUARDS = {
    "sql_number": ("validate_number", _NUMBER),
    "sql_column": ("validate_column", _COLUMN),
    "url_whole": ("validate_url", _URL),
    "url_suffix": ("validate_endpoint", _PREFIX),
    "ssrf": ("quote_label", ('return quote(value, safe="")', "return quote(value)")),
    "sql_injection": ("escape_sql", _SQL),
    "command_injection": ("quote_argument", _SHELL),
    "xss": ("escape_html", _HTML),
    "path_traversal": ("sanitize_path", _PATH),
    "open_redirect": ("validate_target", _REDIRECT),
    "broken_authorization": ("require_owner", _RECORD),
    "ldap_injection": ("escape_filter", _LDAP),
    "header_injection": ("sanitize_header", _HEADER),
    "template_injection": ("escape_template", _TEMPLATE),
}
# The ranges admit more than their end points: " -." holds both quotes, "$", "%" and "&".
_CLASS_SUFFIXES = ("._-", " ._-", " .,%-", " .&#-", " ./@-", " .,+-=", " -.", " .#-&-", " .*-/")


def create_guard(rng: Random, context: Context) -> Transform:
    """A guard that a developer might write for `context`."""
    kind = rng.random()
    if context.name in _GUARDS or not context.metacharacters or kind < 0.6:
        name, bodies = _GUARDS.get(context.name) or _GUARDS[context.weakness]
        return Transform("guard", name, rng.choice(bodies))
    if kind < 0.8:
        return _create_denylist(rng, context.metacharacters)
    allowed = "a-zA-Z0-9" + rng.choice(_CLASS_SUFFIXES)
    condition = rng.choice(
        (
            f'not re.fullmatch("[{allowed}]+", value)',
            f're.search("[^{allowed}]", value)',
            f'not re.match("[{allowed}]+", value)',
        )
    )
    return Transform("guard", "validate_text", _reject_if(condition))


def _create_denylist(rng: Random, metacharacters: str) -> Transform:
    characters = list(metacharacters)
    if rng.random() < 0.4:
        characters.remove(rng.choice(characters))
    characters += rng.sample("%&\\<>'\";", rng.randint(2, 4))
    rng.shuffle(characters)
    denied = repr("".join(dict.fromkeys(characters)))
    if rng.random() < 0.5:
        body = f'return "".join(c for c in value if c not in {denied})'
        return Transform("guard", "remove_unsafe", body)
    return Transform("guard", "reject_unsafe", _reject_if(f"any(c in value for c in {denied})"))
