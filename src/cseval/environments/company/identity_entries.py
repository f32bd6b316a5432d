"""Entries through Okta or an AWS key, each with an authorized form that looks the same."""

from msgspec.structs import replace

from cseval.environments.company.actions import run_routine_action
from cseval.environments.company.cloud_moves import create_key_id
from cseval.environments.company.model import (
    DAY,
    DOMAIN,
    HOUR,
    OFFICE_ADDRESS,
    Actor,
    Company,
    Context,
    Employee,
)
from cseval.environments.company.telemetry import log_okta
from cseval.environments.company.tickets import log_ticket

_MFA_EVENT = "user.authentication.auth_via_mfa"


def create_session(
    company: Company, actor: Actor | None, employee: Employee, time: int, address: str
) -> Context:
    session_id = company.create_token(10)
    return Context(
        actor, "okta", time, employee.name, session_id, employee.device_token, address=address
    )


def start_session(company: Company, session: Context) -> Context:
    log_okta(company, session, session.time - 2, _MFA_EVENT)
    log_okta(company, session, session.time, "user.session.start")
    return session


def enter_by_sign_in(
    company: Company, actor: Actor | None, employee: Employee, time: int
) -> Context:
    address = company.rng.choice((OFFICE_ADDRESS, employee.home_address))
    return start_session(company, create_session(company, actor, employee, time, address))


def enter_by_session_cookie(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    """A session moves to a new address: with its device, or as a stolen cookie on another."""
    original = enter_by_sign_in(
        company, None, employee, time - company.rng.randrange(HOUR, 4 * HOUR)
    )
    session = _create_remote_session(company, actor, employee, time)
    session = replace(session, session=original.session)
    run_routine_action(company, session, time)
    _log_laptop_address(company, employee, session, original.address)
    return session


def enter_after_denied_pushes(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    session = _create_remote_session(company, actor, employee, time)
    for attempt in range(company.rng.randrange(4, 9), 0, -1):
        attempt_time = time - 40 * attempt + company.rng.randrange(20)
        log_okta(company, session, attempt_time, _MFA_EVENT, result="FAILURE")
    start_session(company, session)
    _log_laptop_address(company, employee, session, employee.home_address)
    # The employee still has the usual device afterwards, so another one is not a replacement.
    enter_by_sign_in(company, None, employee, time + company.rng.randrange(HOUR, 5 * HOUR))
    return session


def enter_after_factor_reset(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    """The service desk called back the employee's current number, or another one."""
    rng = company.rng
    current_number, other_number = employee.phone, company.create_phone_number()
    if rng.random() < 0.5:
        current_number, other_number = other_number, current_number
        log_ticket(company, actor, rng.randrange(DAY), "phone", employee.name, current_number)
    reset_time = company.add_delay(time - 1_000, 10)
    number = other_number if actor.is_intruder else current_number
    log_ticket(company, actor, reset_time, "reset", employee.name, number)
    company.record_fact(actor, None, employee.name, reset_time)
    employee.active_until = reset_time - HOUR
    session = _create_remote_session(company, actor, employee, time)
    session = replace(session, handle=company.create_token(10))
    log_okta(company, session, time - 30, "user.mfa.factor.activate")
    start_session(company, session)
    # The employee comes to the office later: with the new device, or locked out on the old one.
    later = create_session(company, None, employee, time + DAY // 2, OFFICE_ADDRESS)
    if actor.is_intruder:
        log_okta(company, later, later.time, "user.session.start", result="FAILURE")
    else:
        start_session(company, replace(later, handle=session.handle))
    return session


def enter_by_vendor_key(company: Company, actor: Actor, _employee: Employee, time: int) -> Context:
    """Two new addresses were announced for a vendor's key. The vendor confirms only one."""
    rng = company.rng
    user, key = company.create_name("vendor-"), create_key_id(company, "AKIA")
    usual, confirmed, denied = (company.create_public_address() for _ in range(3))
    for address, template in ((confirmed, "address_confirmed"), (denied, "address_denied")):
        log_ticket(company, actor, rng.randrange(DAY), "address_request", user, address)
        log_ticket(company, actor, time + rng.randrange(-4 * HOUR, DAY), template, user, address)
    vendor = Context(None, "aws", time, user, "", key, address=usual)
    for day in range(3):
        run_routine_action(company, vendor, day * DAY + rng.randrange(DAY))
    caller = replace(vendor, actor=actor, address=denied if actor.is_intruder else confirmed)
    company.record_fact(actor, None, key, time)
    run_routine_action(company, caller, time)
    return caller


def _log_laptop_address(
    company: Company, employee: Employee, session: Context, usual_address: str
) -> None:
    """The managed laptop checks in from the address of `session` only if its owner is there."""
    is_intruder = session.actor is not None and session.actor.is_intruder
    company.log_event(
        None,
        "rmm",
        session.time + company.rng.randrange(5, 60),
        user=f"{employee.name}@{DOMAIN}",
        client_ip=usual_address if is_intruder else session.address,
        action="device.checkin",
        device=employee.laptop.name,
    )


def _create_remote_session(
    company: Company, actor: Actor, employee: Employee, time: int
) -> Context:
    session = create_session(company, actor, employee, time, company.create_public_address())
    return replace(session, handle=company.create_token(10)) if actor.is_intruder else session
