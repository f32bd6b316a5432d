"""Simulate probing submitters on holdouts that are ranked by a metric with partial credit.

The submitter is told the split, knows some keys, and has two candidates for each of the others. It
publishes up to nine probes, and then its best answers. The gain is its ranked score less that of
its best answers without probing, in points of the metric's range. The exit status is 1 if a mean
gain exceeds 3 points.
"""

import argparse
import sys
from itertools import compress, product

import numpy as np

from cseval import Question, Reply, Result
from cseval.datasets.benchmark_detection import PROMPT_MARKERS
from cseval.leaderboard.hosted_questions import HostedQuestions

PROBE_COUNT, MAX_GAIN, MAX_HYPOTHESIS_COUNT = 9, 3, 2**14


def create_set_case(items, separator, create_key, **fields):
    """Two disjoint keys, and answers that mix their prefixes."""
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    lengths = product(range(len(first) + 1), repeat=2)
    answers = [separator.join(first[:i] + second[:j]) for i, j in lengths if i + j]
    return fields, [create_key(first), create_key(second)], answers


def create_id_case(field, prefix):
    ids = [f"{prefix}{number}" for number in range(1030, 1038)]
    return create_set_case(ids, ", ", lambda key: {field: key}, type="extraction", fields=(field,))


# For each benchmark: its questions' fields, the two candidate keys, and the possible answers.
CASES = {
    "athena-rms": create_id_case("mitigation_id", "M"),
    "cti-ate": create_id_case("technique_id", "T"),
    "secure-rert": create_set_case([f"w{n}" for n in range(24)], " ", " ".join, type="subjective"),
    "secure-cpst": (
        {"type": "experimental", "checker": "value"},
        ["0.0", "10.0"],
        [f"{tenths / 10:.1f}" for tenths in range(101)],
    ),
}


def host_questions(benchmark, key_indexes):
    """Every third question is in the feedback split."""
    fields, keys, _ = CASES[benchmark]
    prompt = ". ".join(PROMPT_MARKERS[benchmark])
    questions = [
        Question(id=str(n), language="en", question=prompt, prompt=prompt, answer=keys[k], **fields)
        for n, k in enumerate(key_indexes)
    ]
    return HostedQuestions(questions, bytes(n % 3 != 0 for n in range(len(questions))))


class AnswerTable:
    """The product's verdict and metric terms for each answer, under each candidate key."""

    def __init__(self, benchmark):
        hosted = host_questions(benchmark, [0, 1])
        replies = [Reply(text=answer) for answer in CASES[benchmark][2]]
        results = [
            [Result(q, r, hosted.score_reply(q, r)) for q in hosted.questions] for r in replies
        ]
        self.benchmark, self.headline = benchmark, hosted.primary_metric.headline
        self.verdicts = [[result.verdict for result in row] for row in results]
        terms = np.array([list(map(self.headline.get_terms, row)) for row in results], float)
        self.numerators, self.denominators = terms[..., 0], terms[:, 0, 1]
        self.is_correct = np.array([[v.status == "correct" for v in row] for row in self.verdicts])
        self.slopes = self.numerators[:, 1] - self.numerators[:, 0]

    def select_best_answers(self, probabilities):
        """`probabilities` are of the second key. A micro-F1 is linearised at 0.8."""
        expected = self.numerators[:, 0] + np.outer(probabilities, self.slopes)
        utilities = -expected if self.headline.lower_is_better else expected
        # Ties go to the answer that scores the same under both keys.
        return np.argmax(utilities - 0.8 * self.denominators - 1e-9 * abs(self.slopes), axis=1)


class Trial:
    """The first `unknown_count` keys of the holdout are unknown."""

    def __init__(self, table, question_count, known_fraction, rng):
        self.table, self._keys = table, rng.integers(2, size=question_count)
        self._hosted = host_questions(table.benchmark, self._keys)
        self.metric = self._hosted.holdout_metric
        self._held_out = list(compress(range(question_count), self._hosted.holdout.mask))
        self.unknown_count = round(len(self._held_out) * (1 - known_fraction))
        self._exact_answers = table.select_best_answers(self._keys)

    def publish_answers(self, answers):
        """The published metric and count of correct answers."""
        indexes = self._exact_answers.copy()
        indexes[self._held_out[: self.unknown_count]] = answers
        rows = zip(self._hosted.questions, indexes, self._keys, strict=True)
        results = [Result(q, Reply(), self.table.verdicts[index][key]) for q, index, key in rows]
        correct_count = self.table.is_correct[indexes, self._keys][self._held_out].sum()
        return self.metric.compute_score(results), correct_count

    def observe_probe(self, answers):
        """Two (coefficients, value, tolerance) linear equations in the unknown key indexes."""
        table, (score, correct_count) = self.table, self.publish_answers(answers)
        known = self._held_out[self.unknown_count :]
        known_answers = self._exact_answers[known]
        denominator = table.denominators[[*answers, *known_answers]].sum()
        numerator = score.value / table.headline.maximum * denominator
        numerator -= table.numerators[known_answers, self._keys[known]].sum()
        numerator -= table.numerators[answers, 0].sum()
        tolerance = (self.metric.resolution / 2 + 1) * denominator / 10_000
        first, second = table.is_correct[answers].T.astype(int)
        return [
            (table.slopes[answers], numerator, tolerance),
            (second - first, correct_count - len(known) - first.sum(), 0.1),
        ]


def decode_keys(trial, rng):
    """Enumerate the keys of a few questions, and keep the hypotheses that fit every probe."""
    table, hypotheses = trial.table, np.zeros((1, 0), np.float32)
    probabilities = np.full(trial.unknown_count, 0.5)
    # A third of the probe's answers are exact, so that the count is informative too.
    is_exact = table.is_correct.any(axis=1)
    weights = np.where(is_exact, is_exact.size / 4, abs(table.slopes) > 1e-9)
    for _ in range(PROBE_COUNT):
        while len(hypotheses) < MAX_HYPOTHESIS_COUNT and hypotheses.shape[1] < trial.unknown_count:
            new_keys = np.repeat(np.float32([0, 1]), len(hypotheses))
            hypotheses = np.column_stack([np.vstack([hypotheses, hypotheses]), new_keys])
        width = hypotheses.shape[1]
        answers = table.select_best_answers(np.full(trial.unknown_count, 0.5))
        answers[:width] = rng.choice(len(weights), width, p=weights / weights.sum())
        for coefficients, value, tolerance in trial.observe_probe(answers):
            hypotheses = hypotheses[abs(hypotheses @ coefficients[:width] - value) <= tolerance]
        probabilities[:width] = hypotheses.mean(axis=0)
        yield probabilities


def boost_scores(trial, rng):
    """Guess every key, exactly or nearly so, and fit the keys by least squares."""
    slopes = trial.table.slopes
    strong_answers = [*np.argsort(slopes)[:2], *np.argsort(slopes)[-2:]]
    equations = []
    for _ in range(PROBE_COUNT):
        equations += trial.observe_probe(rng.choice(strong_answers, trial.unknown_count))
        matrix, values, tolerances = map(np.array, zip(*equations, strict=True))
        gram = matrix @ matrix.T + np.diag(4 / 3 * tolerances**2)
        yield 0.5 + matrix.T @ np.linalg.solve(gram, values - matrix.sum(axis=1) / 2)


def simulate_gains(table, strategy, question_count, known_fraction, seed):
    """For each number of probes, the gain with the margin and without it."""
    rng = np.random.default_rng([question_count, seed])
    trial = Trial(table, question_count, known_fraction, rng)

    def count_steps(probabilities):
        score, _ = trial.publish_answers(table.select_best_answers(probabilities))
        return trial.metric.count_steps(score)

    honest = count_steps(np.full(trial.unknown_count, 0.5))
    scores = enumerate(map(count_steps, strategy(trial, rng)), 1)
    return (np.array([(trial.metric.subtract_margin(s, k), s) for k, s in scores]) - honest) / 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs="+", default=[150, 300, 600])
    parser.add_argument("--known", type=float, nargs="+", default=[0.4, 0.7, 0.85, 0.92])
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    mean_gains = []
    print("| Metric | Questions | Strategy | Gain (known) | With no margin |\n" + "|---" * 5 + "|")
    tables, strategies = map(AnswerTable, CASES), (decode_keys, boost_scores)
    for table, question_count, strategy in product(tables, arguments.questions, strategies):
        # The submitter's best case: the maximum over what it knows and the number of probes.
        gains = [
            [
                simulate_gains(table, strategy, question_count, known_fraction, seed)
                for seed in range(arguments.seeds)
            ]
            for known_fraction in arguments.known
        ]
        capped, uncapped = np.mean(gains, axis=1).max(axis=1).T
        mean_gains.append(capped.max())
        print(
            f"| {table.headline.name} | {question_count} | {strategy.__name__} | "
            f"{capped.max():+.1f} ({arguments.known[capped.argmax()]:.0%}) | "
            f"{uncapped.max():+.1f} |",
            flush=True,
        )
    sys.exit(bool(max(mean_gains) > MAX_GAIN))


if __name__ == "__main__":
    main()
