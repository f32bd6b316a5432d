"""The events from which each server's clock error can be estimated."""

from cseval.environments.company.model import DOMAIN, HOUR, Company, Host
from cseval.environments.company.telemetry import get_system_process, log_syslog, start_process

_UPDATE_URL = f"https://updates.{DOMAIN}/check"
_CACHE_RATE = 0.6
_CHECK_COUNT = 6
_CHECK_INTERVAL = 16 * HOUR


def add_clock_evidence(company: Company) -> None:
    """Both ends log each update check, and a server logs its own clock step.

    A server that uses another's cache can be compared only with that server's clock.
    """
    rng, servers = company.rng, company.list_servers()
    for server_index, host in enumerate(servers):
        uses_cache = company.scale > 4 and server_index > 0 and rng.random() < _CACHE_RATE
        cache_host = servers[rng.randrange(server_index)] if uses_cache else None
        for index in range(_CHECK_COUNT):
            time = index * _CHECK_INTERVAL + rng.randrange(HOUR, 12 * HOUR)
            _log_update_check(company, host, cache_host, time)
        if host.clock.step_seconds:
            program = "W32Time" if host.platform == "windows" else "chronyd"
            message = f"Clock stepped forward by {host.clock.step_seconds} seconds after VM resume"
            service = get_system_process(company, host, program)
            log_syslog(company, service, host.clock.step_time, program, message)


def _log_update_check(company: Company, host: Host, cache_host: Host | None, time: int) -> None:
    url = f"http://{cache_host.name}/check" if cache_host else _UPDATE_URL
    start_process(company, get_system_process(company, host, "update-agent"), time, f"curl {url}")
    address = host.get_address(time)
    if cache_host:
        cache = get_system_process(company, cache_host, "update-cache")
        log_syslog(company, cache, time, "update-cache", f"GET /check from {address}")
    else:
        response = {"sc_status": 200, "cs_bytes": 300}
        company.log_event(
            None, "proxy", time, c_ip=address, cs_method="GET", cs_uri=url, **response
        )
