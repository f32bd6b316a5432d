"""Two actors on one resource: the near misses that surround every move."""

from collections.abc import Callable

from cseval.environments.company.actions import run_routine_action
from cseval.environments.company.model import Company, Context, Target

# Arguments: the company, the source, the start time and the target.
type DirectMove = Callable[[Company, Context, int, Target], Context]
# As above, with another actor's context, the competitor, after the source.
type Move = Callable[[Company, Context, Context, int, Target], Context]


def add_competitor(move: DirectMove) -> Move:
    """The competitor makes the same move, to the same host and account, within seconds."""

    def run_both(
        company: Company, source: Context, competitor: Context, time: int, target: Target
    ) -> Context:
        rng = company.rng
        if company.scale > 1 and rng.random() < 0.7:
            offset = rng.choice((-1, 1)) * rng.randrange(7, 20)
            context = move(company, competitor, time + 30 + offset, target)
            run_routine_action(company, context, context.time + rng.randrange(5, 50))
        return move(company, source, time + 30, target)

    return run_both


def write_in_turn(
    company: Company,
    source: Context,
    competitor: Context,
    time: int,
    write: Callable[[Context, int, bool], object],
) -> int:
    """Returns a time at which the version written by `source` is the current one.

    `write` takes a writer, a time and whether the access changes the resource. The competitor
    writes earlier, may read or be denied in between, and may write again afterwards.
    """
    write(competitor, time, True)
    time = company.add_delay(time)
    write(source, time, True)
    if company.rng.random() < 0.5:
        time = company.add_delay(time, 5)
        write(competitor, time, False)
    run_time = company.add_delay(time, 30)
    if company.rng.random() < 0.5:
        write(competitor, company.add_delay(run_time), True)
    return run_time
