"""The study's own words for its columns, its outcome and its decision.

A label or an action can be any phrase, so sentences quote it and never inflect it.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scoreline.analysis.naming import Naming, refuses
from scoreline.analysis.number_text import counted
from scoreline.core.schema import Report

_KINDS = {
    "baseline": "the same guess for every case",
    "logistic": "a logistic regression",
    "linear": "a linear regression",
    "polynomial": "a polynomial regression",
    "tree": "a decision tree",
    "forest": "a random forest",
    "naive_bayes": "a naive Bayes model",
    "kernel": "a kernel model of similar cases",
    "mlp": "a neural network",
    "boosting": "gradient boosting",
    "scorecard": "a points scorecard",
    "glassbox": "a set of lookup tables",
    "words": "a linear model of the words and the other inputs",
    "blend": "a blend",
    "existing": "a model from a file",
    "external": "an estimator from another package",
}
MEANINGS = {
    "roc_auc": "How often one case with the event ranks above one without. A coin gives 0.5.",
    "gini": "Twice the AUC, less one. A coin gives 0.",
    "ks": "The widest gap between the scores of events and of other cases.",
    "pr_auc": "Precision, averaged over all cut-offs.",
    "log_loss": "The penalty for being sure and wrong. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "accuracy": "The share of cases decided rightly.",
    "precision": "The share of flagged cases that are events.",
    "recall": "The share of events that are flagged.",
    "f1": "A balance of precision and recall.",
    "cost": "The mean cost of missed events and false alarms. Lower is better.",
    "rmse": "The root of the mean squared error: large errors count most.",
    "mse": "The mean squared error.",
    "mae": "The mean size of an error.",
    "mape": "The mean size of an error, as a share of the outcome.",
    "mean_error": "Observed less predicted. Above zero, predictions run low.",
    "r2": "The share of the outcome's variance that is explained.",
    "adjusted_r2": "The same, less an allowance for the number of inputs.",
    "poisson_deviance": "The error of a count, allowing for its size. Lower is better.",
    "tweedie_deviance": "The same for amounts that are often zero. Lower is better.",
    "gamma_deviance": "The error of an amount, relative to its size. Lower is better.",
    "median_error": "Half of the predictions are within this share of the outcome.",
    "within_10_percent": "The share of predictions within a tenth of the outcome.",
}
CLASS_MEANINGS = MEANINGS | {
    "roc_auc": "How often a class's cases rank above the rest; the mean over classes.",
    "pr_auc": "Precision, averaged over all cut-offs; the mean over classes.",
    "accuracy": "The share of cases whose likeliest class is the true one.",
    "precision": "How often a predicted class is right; the mean over classes.",
    "recall": "The share of a class that is found; the mean over classes.",
}


def kind_of(kind: str) -> str:
    return _KINDS.get(kind, kind)


def _plural(noun: str) -> str:
    """By the regular English rules. Params can give any other."""
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if re.search("(s|x|z|ch|sh)$", noun) else "s")


@dataclass(frozen=True)
class Nouns:
    """What the study calls a row, the outcome that it looks for, and its money."""

    case: str = "case"
    cases: str = "cases"
    event: str = "event"
    events: str = "events"
    currency: str | None = None

    @classmethod
    def of(cls, report: Report) -> Self:
        def forms(given: list[str]) -> tuple[str, str]:
            return given[0], given[1] if given[1:] else _plural(given[0])

        case, event = forms(report.case or [cls.case]), forms(report.event or [cls.event])
        return cls(*case, *event, report.currency)

    def counted(self, number: int, kind: str = "") -> str:
        """Such as "1,200 test loans"."""
        return counted(number, f"{kind} {self.case}".strip(), f"{kind} {self.cases}".strip())

    def money(self, shown: str) -> str:
        """A sign goes before the number, and a code or a word after it."""
        if self.currency and unicodedata.category(self.currency[-1]) == "Sc":
            return "−" * shown.startswith("−") + self.currency + shown.removeprefix("−")
        return f"{shown} {self.currency}" if self.currency else shown

    def retold(self, sentence: str, names: Iterable[str] = ()) -> str:
        """A sentence that was written without these nouns. What it quotes stays as it is, and so
        do the user's own `names`."""
        ours = {"case": self.case, "cases": self.cases, "event": self.event, "events": self.events}
        noun = rf"\b(?:{'|'.join(ours)})\b"
        theirs = sorted((name for name in names if re.search(noun, name)), key=len, reverse=True)
        kept = "|".join(['"[^"]*"', *(rf"(?<!\w){re.escape(name)}(?!\w)" for name in theirs)])
        return re.sub(f"{kept}|({noun})", lambda found: ours.get(found[1], found[0]), sentence)


@dataclass(frozen=True)
class Words(Naming):
    action: str
    adverse: bool

    @property
    def event(self) -> str:
        """The target's label alone where it is a yes or no, and otherwise with its class."""
        return self.target if self.is_yes_or_no else f"{self.target}: {self.task.classes[1]}"

    @property
    def outcome(self) -> str:
        return self.event if self.task.name == "binary" else self.target

    @property
    def classes(self) -> list[str]:
        if self.task.name != "binary":
            return self.task.classes
        if self.is_yes_or_no:
            return [f"{self.target}: no", f"{self.target}: yes"]
        return [f"{self.target}: {name}" for name in self.task.classes]

    def prediction(self, label: str | None = None) -> str:
        """What a model gives. `label` is the class in question, where there are several."""
        if self.task.name == "regression":
            return f"predicted {self.target}"
        if self.task.name == "multiclass":
            return "probability" if label is None else f"probability of “{label}”"
        return f"probability of “{self.event}”"

    @property
    def refuses(self) -> bool:
        """Whether flagged cases are turned away, so that their outcomes are never seen."""
        return self.task.name == "binary" and refuses(self.action, self.adverse)

    @property
    def flagged(self) -> str:
        return "flagged" if self.action == "flag" else f"marked “{self.action}”"

    @property
    def unflagged(self) -> str:
        return "approved" if self.refuses else "let through" if self.adverse else "passed over"

    @property
    def favoured(self) -> str:
        """The decision that a person would want."""
        return self.unflagged if self.adverse else self.flagged
