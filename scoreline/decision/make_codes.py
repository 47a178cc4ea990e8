"""From `columns.reasons` to a code and a sentence for each of the champion's inputs."""

from collections.abc import Mapping

import pandas as pd

from scoreline.core.errors import listing
from scoreline.core.inputs import Values
from scoreline.core.schema import BlankReason, ColumnReason
from scoreline.model.ensemble import Ensemble
from scoreline.model.policy import InputReason, Policy, ReasonCodes, Sentence, counted_against
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import sample_rows

# Enough to meet each input's best bin, and few enough for a forest's contributions.
_SAMPLED_ROWS = 1000


def make_codes(roles: Roles, champion: Ensemble, frame: pd.DataFrame) -> ReasonCodes | None:
    """`frame` holds the training rows. None unless params give a code, to an input or a rule.

    An input without a code goes by its own name and label. To pass over it would put a lesser
    reason in the letter in place of the true one.
    """
    given, labels, decision = roles.mapped("reasons"), roles.mapped("labels"), roles.params.decision
    if not given and not any(rule.code for rule in decision.rules.values()):
        return None
    least = _least(champion, frame, decision.adverse)
    return ReasonCodes(
        inputs=[
            _worded(item.name, labels.get(item.name, item.name), given, own)
            for item, own in zip(champion.inputs, least, strict=True)
        ]
    )


def for_refit(policy: Policy, refit: Ensemble, frame: pd.DataFrame) -> Policy:
    """The same policy, with each input's best case as the refitted champion scores it."""
    if policy.codes is None:
        return policy
    pairs = zip(policy.codes.inputs, _least(refit, frame, policy.adverse), strict=True)
    codes = ReasonCodes(inputs=[one.model_copy(update={"least": least}) for one, least in pairs])
    return policy.model_copy(update={"codes": codes})


def _least(champion: Ensemble, frame: pd.DataFrame, adverse: bool) -> list[float]:
    sample = Values.of(frame.iloc[sample_rows(len(frame), _SAMPLED_ROWS)], champion.inputs)
    return counted_against(champion, sample, adverse).min(axis=0).tolist()


def _worded(name: str, label: str, given: Mapping[str, ColumnReason], least: float) -> InputReason:
    entry = given.get(name, ColumnReason(code=name))
    shared = (one.text for one in given.values() if one.code == entry.code and one.text)
    usual = Sentence(code=entry.code, text=entry.text or next(shared, label))
    if isinstance(entry.blank, BlankReason):
        blank = Sentence(code=entry.blank.code, text=entry.blank.text)
    else:
        # "Income is low" would be untrue of an income that was not given.
        blank = Sentence(code=entry.code, text=entry.blank or f"{label}: not given")
    return InputReason(name=name, usual=usual, blank=blank, least=least)


def uncoded_lines(policy: Policy) -> list[str]:
    """For the terminal and the report: what a letter would have to call by its bare name."""
    if policy.codes is None:
        return []
    adverse = [r for r in policy.knock_outs.rules if policy.actions[r.action] == policy.adverse]
    bare = {
        "columns.reasons": [one.name for one in policy.codes.inputs if one.usual.code == one.name],
        "decision.rules": [rule.name for rule in adverse if rule.code == rule.name],
    }
    return [
        f"These have no code under {key}, so their names stand in for one: {listing(names)}."
        for key, names in bare.items()
        if names
    ]
