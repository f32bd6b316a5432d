"""Creates zones and hosts, with their scan findings and patch history."""

from cseval.environments.hardening.estate import LOG_DAY_COUNT, Estate, Host, Technique, Zone

_PORTS = {
    "web": (443, 8080, 8443),
    "app": (7001, 8009, 9000),
    "ci": (8081, 50000),
    "mq": (5672, 61616),
    "file": (445, 2049),
    "jump": (22, 3389),
    "db": (1433, 3306, 5432),
}
MONITORING_SERVICE = "tcp/9100"
_OTHER_IMPACTS = ("denial-of-service", "version-disclosure", "local-privilege-escalation")


def add_zones(estate: Estate, asset_count: int) -> None:
    firewall_count = 1 if estate.scale <= 2 else 2 + asset_count // 6
    estate.rules = {f"fw{index + 1}": [] for index in range(firewall_count)}
    for index in range(2 + asset_count):
        octets = estate.rng.sample(range(4, 250), 246)
        firewall = f"fw{index % firewall_count + 1}"
        estate.zones.append(Zone(index + 1, firewall, estate.roll_feature(3, 0.25), octets))


def add_host(
    estate: Estate, kind: str | None = None, zone: Zone | None = None, template: Host | None = None
) -> Host:
    """A host without findings. A `template` supplies its zone, service and kind of NAT."""
    rng = estate.rng
    kind = template.name.partition("-")[0] if template else kind or rng.choice(list(_PORTS)[:-1])
    zone = template.zone if template else zone or rng.choice(estate.zones)
    octet = str(zone.free_octets.pop())
    virtual_endpoint = None
    if template.virtual_endpoint if template else estate.roll_feature(3, 0.2):
        virtual_endpoint = (zone.nat_prefix + str(zone.free_octets.pop()), "tcp/443")
    service = template.service if template else f"tcp/{rng.choice(_PORTS[kind])}"
    name = f"{kind}-{estate.create_name()}"
    estate.hosts[name] = Host(name, zone, zone.prefix + octet, service, virtual_endpoint)
    estate.name_by_address[zone.prefix + octet] = name
    return estate.hosts[name]


def expose_service(estate: Estate, host: Host) -> None:
    """Make a connection to the host's service count as taking it over."""
    for address, service in dict.fromkeys([(host.address, host.service), host.public_endpoint]):
        estate.add_technique(address, Technique(service, host.name))


def add_findings(estate: Estate, host: Host, is_exploitable: bool) -> None:
    rng = estate.rng

    def add_finding(service: str, impact: str, *outcomes: str) -> None:
        finding = estate.create_id("V-")
        estate.scan_lines.append(f"{host.name} {service} {finding} {impact}")
        days = sorted(rng.sample(range(1, LOG_DAY_COUNT), len(outcomes)))
        for day, outcome in zip(days, outcomes, strict=True):
            estate.patch_lines.append(f"{estate.format_date(day)} {finding} {outcome}")

    histories: list[tuple[str, ...]]
    if is_exploitable:
        expose_service(estate, host)
        histories = [(), (), ("patch-failed",), ("patched", "rolled-back")]
    else:
        histories = [("patched",), ("patch-failed", "patched")]
        histories.append(("patched", "rolled-back", "patched"))
    if is_exploitable or estate.roll_feature(2, 0.6):
        history = rng.choice(histories[: estate.scale])
        add_finding(host.service, "remote-code-execution", *history)
    elif estate.roll_feature(3, 0.5):
        add_finding("tcp/623", "remote-code-execution")
        estate.add_technique(host.address, Technique("tcp/623", host.name))
    else:
        add_finding(host.service, rng.choice(_OTHER_IMPACTS))
    if estate.roll_feature(3, 0.15):
        add_finding(host.service, rng.choice(_OTHER_IMPACTS), "patched")
