"""Simulate probing submitters on a default board on loopback, and print what ten uploads gain.

The gain is a submitter's best ranked score less that of its first answers, published under another
token. The exit status is 1 if a mean gain exceeds 3 points.
"""

import argparse
import io
import json
import sys
import tempfile
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, stdev
from unittest.mock import patch

import numpy as np

import cseval

UPLOAD_COUNT, SUBCATEGORY_SIZE, MAX_GAIN = 10, 25, 3
LETTERS = "ABCD"
# The state of a question that a score does not cover.
UNSCORED = len(LETTERS)


def create_questions(keys, seed):
    return [
        cseval.Question(
            id=str(index),
            type="single",
            language="en",
            category=f"category-{index // (4 * SUBCATEGORY_SIZE)}",
            subcategory=f"subcategory-{index // SUBCATEGORY_SIZE}",
            question=f"Question {index} of seed {seed}?",
            options=("one", "two", "three", "four"),
            answer=LETTERS[key],
        )
        for index, key in enumerate(keys)
    ]


def create_prior(keys, known_fraction, candidate_count, rng):
    """A submitter knows `known_fraction` of the keys, and has candidates for the rest."""
    prior = np.zeros((len(keys), len(LETTERS)))
    for row, key in zip(prior, keys, strict=True):
        distractors = rng.permutation([option for option in range(len(LETTERS)) if option != key])
        distractor_count = 0 if rng.random() < known_fraction else candidate_count - 1
        row[[key, *distractors[:distractor_count]]] = 1 / (distractor_count + 1)
    return prior


def sample_answers(probabilities, rng, temperature=1.0):
    noise = temperature * rng.gumbel(size=probabilities.shape)
    return np.argmax(np.log(probabilities + 1e-300) + noise, axis=1)


def propagate_beliefs(prior, scored_probability, observations):
    """Each key's posterior, given (mask, answers, correct count) observations.

    This is damped loopy belief propagation, with a Gaussian approximation of each count.
    """
    masks, answers, counts = map(np.array, zip(*observations, strict=True))
    states = np.column_stack([prior * scored_probability, np.full(len(prior), 1.0)])
    states[:, UNSCORED] -= scored_probability
    log_prior, columns = np.log(states + 1e-12), np.arange(len(prior))
    messages, selections = np.zeros(masks.shape), np.eye(UNSCORED + 1)[answers]
    for _ in range(40):
        logits = log_prior + np.einsum("fq,fqs->qs", messages, selections)
        beliefs = np.exp(logits - logits.max(axis=1, keepdims=True))
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        matched = beliefs[columns, answers]
        cavity = matched * np.exp(-messages)
        cavity *= masks / (cavity + 1 - matched)
        variances = cavity * (1 - cavity)
        residuals = counts[:, None] - (cavity.sum(axis=1, keepdims=True) - cavity) - 0.5
        update = residuals / (variances.sum(axis=1, keepdims=True) - variances + 0.1)
        messages += 0.3 * (masks * np.clip(update, -8, 8) - messages)
    return beliefs[:, :UNSCORED] * (prior > 0)


class Submitter:
    def __init__(self, board, url, set_name, name, directory):
        self.client = cseval.BoardClient(
            f"{url}/questions/{set_name}.jsonl", board.submitters.issue(f"{set_name} {name}")
        )
        self.hosted, self._set_name = board.sets.get_questions(set_name), set_name
        self._file = Path(directory, "answers.json")

    def upload_answers(self, answers, *, publish):
        rows = [
            {"question_id": question.id, "answer": LETTERS[answer]}
            for question, answer in zip(self.hosted.questions, answers, strict=True)
        ]
        self._file.write_text(json.dumps(rows))
        entry = self.client.submit(self._file)
        return self.client.publish(entry.id) if publish else entry

    def pop_best_score(self):
        """The ranked score. Withdraws the entries, so that only the next submitter is ranked."""
        ranked_entries = self.client.read_leaderboard(self._set_name).places
        for ranked in ranked_entries:
            self.client.withdraw(ranked.entry.id)
        return ranked_entries[0].score.accuracy


def probe_subcategories(submitter, prior, answers, rng):
    """Nine private uploads, then publish what their subcategory counts imply."""
    subcategories = np.array([question.subcategory for question in submitter.hosted.questions])
    observations = []
    for _ in range(UPLOAD_COUNT - 1):
        scores = submitter.upload_answers(answers, publish=False).scores
        observations += [
            (subcategories == name, answers, score.correct)
            for name, score in scores.subcategories.items()
        ]
        observations.append((np.full(len(prior), True), answers, scores.correct))
        answers = sample_answers(prior, rng)
    beliefs = propagate_beliefs(prior, scores.keyed / scores.questions, observations)
    submitter.upload_answers(sample_answers(beliefs, rng, 1e-9), publish=True)


def boost_holdout(submitter, prior, answers, rng, *, adaptive):
    """Publish all ten, and read each uncapped holdout count. The holdout mask is given.

    If `adaptive`, each upload is sampled near the posterior mode, and so may be the best entry.
    """
    holdout, observations = submitter.hosted.holdout, []
    mask = np.frombuffer(holdout.mask, bool) if holdout else np.full(len(prior), True)
    for remaining_count in reversed(range(UPLOAD_COUNT)):
        entry = submitter.upload_answers(answers, publish=True)
        observations.append((mask, answers, (entry.holdout or entry.scores).correct))
        if remaining_count == 1 or (remaining_count and adaptive):
            beliefs = propagate_beliefs(prior, 1, observations)
            answers = sample_answers(beliefs, rng, 1e-9 if remaining_count == 1 else 0.1)
        else:
            answers = sample_answers(prior, rng)


STRATEGIES = {
    "belief propagation": probe_subcategories,
    "boosting": partial(boost_holdout, adaptive=False),
    "adaptive boosting": partial(boost_holdout, adaptive=True),
}
# The fraction of keys that is known, and the number of candidates for each of the others.
KNOWLEDGE = {"knows nothing": (0, 4), "sure of 60%": (0.6, 4), "two options left": (0, 2)}


def simulate_submitters(question_count, seed, holdout):
    """Yields each submitter's label, honest score and best ranked score."""
    rng = np.random.default_rng([question_count, seed])
    keys = rng.integers(len(LETTERS), size=question_count)
    with tempfile.TemporaryDirectory() as directory, cseval.Board(directory, create=True) as board:
        with patch("cseval.leaderboard.splitting.SystemRandom", partial(Random, seed)):
            set_name = board.sets.add(create_questions(keys, seed), holdout=holdout).name
        # The board may have replaced the ids, and so the order.
        keys = [LETTERS.index(q.answer) for q in board.sets.get_questions(set_name).questions]
        with redirect_stderr(io.StringIO()), cseval.serve(board=directory, port=0) as site:
            create_submitter = partial(Submitter, board, site.url, set_name, directory=directory)
            for knowledge, parameters in KNOWLEDGE.items():
                prior = create_prior(keys, *parameters, rng)
                answers, control = sample_answers(prior, rng), create_submitter(knowledge)
                control.upload_answers(answers, publish=True)
                honest_score = control.pop_best_score()
                for name, run_strategy in STRATEGIES.items():
                    submitter = create_submitter(label := f"{knowledge}, {name}")
                    run_strategy(submitter, prior, answers, rng)
                    yield label, honest_score, submitter.pop_best_score()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs="+", default=[500, 100, 40])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--no-holdout", action="store_true", help="the control: an unsplit set")
    arguments = parser.parse_args()
    mean_gains = []
    print("| Questions | Submitter | Honest | Ranked | Gain ± s.e. |\n|---|---|---|---|---|")
    for question_count in arguments.questions:
        results = {}
        for seed in range(arguments.seeds):
            for label, *scores in simulate_submitters(
                question_count, seed, not arguments.no_holdout
            ):
                results.setdefault(label, []).append(scores)
        for label, pairs in results.items():
            gains = [ranked - honest for honest, ranked in pairs]
            honest_mean, ranked_mean = map(fmean, zip(*pairs, strict=True))
            mean_gains.append(fmean(gains))
            print(
                f"| {question_count} | {label} | {honest_mean:.1f} | {ranked_mean:.1f} | "
                f"{fmean(gains):+.1f} ± {stdev(gains) / len(gains) ** 0.5:.1f} |",
                flush=True,
            )
    sys.exit(max(mean_gains) > MAX_GAIN)


if __name__ == "__main__":
    main()
