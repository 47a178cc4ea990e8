"""A model file, entered as a candidate. It is never fitted: see training/existing."""

from typing import Any

from pydantic import Field, StrictBool

from scoreline.core.params import check_section
from scoreline.core.schema import Entry, Section, TaskName
from scoreline.kinds.kind import Fit, Kind, Sample


class ExistingSettings(Section):
    file: str = Field(min_length=1)
    recalibrate: StrictBool = False


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    raise NotImplementedError("A model file is replayed, not fitted.")


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    check_section(ExistingSettings, params, where)


KIND = Kind(fit, check)
