"""From `columns.reasons` to a code and a sentence for each of the champion's inputs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scoreline.core.errors import listing
from scoreline.core.inputs import Values
from scoreline.core.schema import BlankReason, ColumnReason
from scoreline.model.model import Ensemble
from scoreline.model.policy import Policy
from scoreline.model.reasons import CUT_OFF, InputReason, ReasonCodes, Sentence, counted_against
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.disclosure import fewest_people

# Enough to meet each input's best bin, and few enough for a forest's contributions.
_SAMPLED_ROWS = 300


def with_reasons(policy: Policy, roles: Roles, champion: Ensemble, rows: Rows) -> Policy:
    """The policy, with all that explains its decisions. `rows` are the training rows.

    It has codes only if params give one, to an input or a rule. An input without a code then goes
    by its own name and label. To pass over it would put a lesser reason in the letter in place of
    the true one.
    """
    given, labels = roles.mapped("reasons"), roles.mapped("labels")
    of_cut_off, changes = roles.params.columns.reasons.get(CUT_OFF), dict[str, object]()
    if given or of_cut_off or any(rule.code for rule in roles.params.decision.rules.values()):
        inputs = (one.name for one in champion.inputs)
        changes["codes"] = ReasonCodes(inputs=[_worded(n, labels.get(n, n), given) for n in inputs])
    if policy.rule == "per_case":
        costs, entry = policy.costs.per_case, of_cut_off or ColumnReason(code=CUT_OFF)
        names = listing(labels.get(name, name) for name in sorted(costs.sources(costs.names)))
        text = f"The case's own cut-off, the break-even for its {names}, is stricter than usual"
        changes["cut_off_reason"] = Sentence(code=entry.code, text=entry.text or text)
    return with_best_cases(policy.model_copy(update=changes), champion, rows)


def with_best_cases(policy: Policy, champion: Ensemble, rows: Rows) -> Policy:
    """The policy, with the least that each input counts against a case under this champion.

    That is the mean of the five best people, since the very best would give away her own value.
    """
    if policy.rule is None:
        return policy
    sample = rows.take(sample_rows(len(rows), _SAMPLED_ROWS))
    against = counted_against(champion, Values.of(sample.frame, champion.inputs), policy.adverse)
    if sample.groups is not None:
        against = pd.DataFrame(against).groupby(sample.groups).min().to_numpy()
    least = np.sort(against, axis=0)[: fewest_people(sample.groups)].mean(axis=0)
    return policy.model_copy(update={"least_against": np.floor(least).tolist()})


def _worded(name: str, label: str, given: Mapping[str, ColumnReason]) -> InputReason:
    entry = given.get(name, ColumnReason(code=name))
    shared = (one.text for one in given.values() if one.code == entry.code and one.text)
    usual = Sentence(code=entry.code, text=entry.text or next(shared, label))
    if isinstance(entry.blank, BlankReason):
        blank = Sentence(code=entry.blank.code, text=entry.blank.text)
    else:
        # "Income is low" would be untrue of an income that was not given.
        blank = Sentence(code=entry.code, text=entry.blank or f"{label}: not given")
    return InputReason(name=name, usual=usual, blank=blank)


def uncoded_lines(policy: Policy) -> list[str]:
    """For the terminal and the report: what a letter would have to call by its bare name."""
    if policy.codes is None:
        return []
    adverse = [r for r in policy.knock_outs.rules if policy.actions[r.action] == policy.adverse]
    inputs = [one.name for one in policy.codes.inputs if one.usual.code == one.name]
    if policy.cut_off_reason and policy.cut_off_reason.code == CUT_OFF:
        inputs.append(CUT_OFF)
    bare = {
        "columns.reasons": inputs,
        "decision.rules": [rule.name for rule in adverse if rule.code == rule.name],
    }
    return [
        f"These have no code under {key}, so their names stand in for one: {listing(names)}."
        for key, names in bare.items()
        if names
    ]
