"""Synthetic cases whose true probabilities are known."""

import numpy as np

from scoreline.assessment.checks import CheckContext, judge
from scoreline.core.tasks import Task, sigmoid, softmax
from scoreline.model.policy import Policy
from scoreline.report.check_sentences import worded
from scoreline.report.wording import Words
from scoreline.statistics.metrics import Cases


def two_models(random, rows, task="binary", group_size=1, weighted=False):
    """The same outcomes beside a good model and a noisier one. Groups share some of their luck."""
    group = np.arange(rows) // group_size
    signal = 0.8 * (random.normal(size=rows)[group] + random.normal(size=rows))
    truth = signal + (group_size > 1) * random.normal(size=rows)[group]
    weight = random.lognormal(0, 0.7, rows) if weighted else np.ones(rows)

    def logits(values):
        return np.outer(values, [1, 0, -1])

    y, predict = {
        "binary": (random.random(rows) < sigmoid(truth - 1.5), lambda x: sigmoid(x - 1.5)),
        "regression": (20 + truth + random.normal(size=rows), lambda x: 20 + x),
        "multiclass": (
            (logits(truth) + random.gumbel(size=(rows, 3))).argmax(axis=1),
            lambda x: softmax(logits(x)),
        ),
    }[task]
    groups = group if group_size > 1 else None
    return [
        Cases(y.astype(float), predict(x), weight, x > 0.5, cost_fn=3.0, groups=groups)
        for x in (signal, signal + 0.5 * random.normal(size=rows))
    ]


def binary_context(adverse=True, **policy):
    task = Task(name="binary", target="default", labels=[["0"], ["1"]])
    policy = Policy(action="decline" if adverse else "call", adverse=adverse, **policy)
    return CheckContext(task, {}, policy, learned_from=1e12)


def in_words(checks, context=None):
    """The checks judged, with their sentences, by name."""
    context = context or binary_context()
    words = Words(context.task, {}, context.policy.action, context.policy.adverse)
    return worded(judge(checks).checks, words, "the test rows")
