"""The alert for what stops `scoreline score`: an input that lies mostly out of training's range."""

import pandas as pd

from scoreline.analysis.validation import formulas
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.core.inputs import Values
from scoreline.model.file import ModelFile
from scoreline.scoring.shift import MOST, Shift, unchecked_ranges

_FAR = Limit(0.05, MOST, measure="the share far out", is_share=True)


def range_check(file: ModelFile, featurized: pd.DataFrame, where: str) -> Check:
    """`where` completes "in ..."."""
    shift = Shift.of(file, Values.of(featurized, file.champion.inputs))
    findings = [_finding(file, shift, name, where) for name in shift.far]
    findings += [Finding.unmeasured(why.removesuffix(".")) for why in unchecked_ranges(file)]
    return Check("stability.range", "Inputs far out of range", _FAR, findings)


def _finding(file: ModelFile, shift: Shift, name: str, where: str) -> Finding:
    rows, shifted = shift.telling[name] or shift.rows, name in shift.shifted()
    share = shift.far[name] / rows
    text = shift.sentence(file, name) if share else "no number is far outside training's range"
    return Finding(
        share,
        formulas.same_share(0, share, file.reference.independent_rows, rows),
        f"In {where}, {text}",
        error=formulas.share_error(0, _FAR.material, rows),
        # It fails exactly where scoring would stop.
        at_least="fail" if shifted else "pass",
        at_most="fail" if shifted else "watch",
        part=name,
    )
