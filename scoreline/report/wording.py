"""The study's own words for its columns, its outcome and its decision.

A label or an action can be any phrase, so sentences quote it and never inflect it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from scoreline.core.names import NO, YES, category_key
from scoreline.decision.number_text import Naming, Nouns
from scoreline.model.file import ModelFile

# By a paired test's verdict: what stands between two models' names, after "is".
COMPARED = {
    "better": "measurably better than",
    "worse": "measurably worse than",
    "no measurable difference": "not measurably different from",
}
_REFUSALS = {"decline", "reject", "refuse", "deny"}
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
_MEANINGS = {
    "roc_auc": "How often one {case} with the {event} ranks above one without. A coin gives 0.5.",
    "gini": "Twice the AUC, less one. A coin gives 0.",
    "ks": "The widest gap between the scores of {events} and of other {cases}.",
    "pr_auc": "Precision, averaged over all cut-offs.",
    "log_loss": "The penalty for being sure and wrong. Lower is better.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "accuracy": "The share of {cases} decided rightly.",
    "precision": "The share of flagged {cases} that are {events}.",
    "recall": "The share of {events} that are flagged.",
    "f1": "A balance of precision and recall.",
    "cost": "The mean cost of missed {events} and false alarms. Lower is better.",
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
_CLASS_MEANINGS = _MEANINGS | {
    "roc_auc": "How often a class's {cases} rank above the rest; the mean over classes.",
    "pr_auc": "Precision, averaged over all cut-offs; the mean over classes.",
    "accuracy": "The share of {cases} whose likeliest class is the true one.",
    "precision": "How often a predicted class is right; the mean over classes.",
    "recall": "The share of a class that is found; the mean over classes.",
}


def with_class(label: str, class_name: str | None) -> str:
    """Only a multiclass model's terms are each of one class."""
    return label if class_name is None else f"{label} ({class_name})"


def only_drawn(most: int, total: int) -> str:
    """Ends the caption of a chart that has room for `most`, if there are more."""
    return f" Only the top {most} of {total:,} are drawn." if total > most else ""


def observed_name(task: str, target: str, nouns: Nouns) -> str:
    """What a group's predictions are held against."""
    names = {"binary": f"{nouns.event} rate", "multiclass": "share named rightly"}
    return names.get(task, f"mean {target}")


def meaning(metric: str, task: str, nouns: Nouns) -> str:
    meanings = _CLASS_MEANINGS if task == "multiclass" else _MEANINGS
    return meanings.get(metric, "").format(**asdict(nouns))


def kind_of(kind: str) -> str:
    return _KINDS.get(kind, kind)


@dataclass(frozen=True)
class Words(Naming):
    action: str
    adverse: bool
    nouns: Nouns = field(default_factory=Nouns)

    @classmethod
    def of(cls, file: ModelFile, labels: Mapping[str, str]) -> "Words":
        policy = file.policy
        return cls(file.task, labels, policy.action, policy.adverse, Nouns.stored(file.nouns))

    @property
    def is_yes_or_no(self) -> bool:
        """Whether a binary target's own name is that of its event."""
        negative, positive = self.task.classes
        return category_key(negative) in NO and category_key(positive) in YES

    @property
    def any_event(self) -> str:
        """The event at whatever time, where a sentence does not quote it."""
        return self.target if self.is_yes_or_no else f'{self.target} "{self.task.classes[1]}"'

    @property
    def _within(self) -> str:
        return "".join(f" within {self.task.time_text(one)}" for one in self.task.horizons[:1])

    @property
    def event_named(self) -> str:
        """The event where a sentence does not quote it."""
        return self.any_event + self._within

    @property
    def event(self) -> str:
        """The target's label alone where it is a yes or no, and otherwise with its class."""
        event = self.target if self.is_yes_or_no else f"{self.target}: {self.task.classes[1]}"
        return event + self._within

    @property
    def outcome(self) -> str:
        return self.event if self.task.name == "binary" else self.target

    @property
    def classes(self) -> list[str]:
        if self.task.name != "binary":
            return self.task.classes
        if self.task.horizons:
            return [f"not{self._within}", self.event]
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
        says_so = not _REFUSALS.isdisjoint(self.action.casefold().split())
        return self.task.name == "binary" and self.adverse and says_so

    @property
    def approval(self) -> str:
        """Completes "70% of cases ..." for those that get the favourable decision."""
        if self.refuses:
            return "are approved"
        if self.action == "flag":
            return "are not flagged" if self.adverse else "are flagged"
        return f'{"do not get" if self.adverse else "get"} the decision "{self.action}"'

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
