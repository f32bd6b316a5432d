"""The simulated company: consistent logs that do not reveal who is an intruder."""

import itertools
from random import Random

import pytest

from cseval.environments.company.database import build_database
from cseval.environments.company.identity_entries import enter_by_session_cookie
from cseval.environments.company.model import DAY, DAY_COUNT, HOUR, Actor, Clock, Company
from cseval.environments.company.simulation import Plan, Simulation
from cseval.environments.company.sites import assign_site_logs


def simulate_company(seed, is_intruder, scale=5):
    company = Company(Random(seed), scale, "en", 80)
    plans = [Plan(is_intruder(index), 10) for index in range(60)]
    return company, Simulation(company, plans, 0.3).create_trees()


@pytest.mark.parametrize("seed", range(3))
def test_addresses_change_hands_but_are_never_shared(seed):
    laptops = [employee.laptop for employee in Company(Random(seed), 3, "en", 30).employees]
    for time in range(0, DAY_COUNT * DAY, HOUR):
        assert len({laptop.get_address(time) for laptop in laptops}) == len(laptops)
    leases = [address for laptop in laptops for address in laptop.addresses]
    assert len(set(leases)) < len(leases) / 3


def test_names_do_not_run_out():
    company = Company(Random(0), 1, "en", 1)
    assert len({company.create_name() for _ in range(20_000)}) == 20_000


def test_moves_of_intruders_and_staff_write_the_same_kinds_of_event():
    _, trees = simulate_company(0, lambda index: index % 2 == 0)
    shapes = {True: set(), False: set()}
    for node in itertools.chain.from_iterable(tree[1:] for tree in trees):
        for event in node.steps[-1]:
            shapes[event.actor.is_intruder].add((event.table, *event.fields))
    assert shapes[True] == shapes[False]


def test_staff_leave_no_facts():
    company, _ = simulate_company(1, lambda index: False)
    assert company.facts == []


def test_event_ids_are_unique_and_follow_only_the_recorded_time_of_one_table():
    company, _ = simulate_company(2, lambda index: index < 5)
    database = build_database(company)
    tables = database.run_query("SELECT name FROM log_sources").split()[1:]
    ids = " UNION ALL ".join(f"SELECT id FROM {table}" for table in tables)
    count = database.run_query(f"SELECT count(DISTINCT id) FROM ({ids})").split()[-1]
    has_contiguous_ids = []
    for table in tables:
        rows = database.connection.execute(f"SELECT * FROM {table} ORDER BY id").fetchall()
        times = [row[1] for row in rows]
        assert times == sorted(times)
        has_contiguous_ids.append(rows[-1][0] - rows[0][0] + 1 == len(rows))
    database.close()
    assert all(has_contiguous_ids)
    assert int(count) == len(company.events)


def test_clock_applies_offset_drift_and_step():
    clock = Clock(offset=-60, drift_ppm=500, step_time=20_000, step_seconds=30)
    assert [clock.convert_time(time) for time in (0, 10_000, 20_000)] == [-60, 9_945, 19_980]


@pytest.mark.parametrize("is_intruder", [False, True])
def test_laptop_check_in_distinguishes_roaming_from_cookie_replay(is_intruder):
    company = Company(Random(0), 2, "en", 1)
    session = enter_by_session_cookie(company, Actor(is_intruder), company.employees[0], DAY)
    (check_in,) = (event for event in company.events if event.table == "rmm")
    assert (check_in.fields["client_ip"] != session.address) == is_intruder


def test_site_count_grows_with_scale():
    table_counts = [
        len({log.table for log in assign_site_logs(Company(Random(0), scale, "en", 1)).values()})
        for scale in (2, 3, 5)
    ]
    assert table_counts == [0, 6, 27]
