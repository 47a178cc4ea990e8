"""How the checks of one revision differ from another's."""

from dataclasses import dataclass

from scoreline.analysis.compare.revision import Checked

# A figure of fairness that moves by less than this shows as the same.
_SHOWN = 0.005


@dataclass(frozen=True)
class CheckChange:
    name: str
    # None where the revision has no such check.
    before: Checked | None
    after: Checked | None

    @property
    def is_new_failure(self) -> bool:
        return _status(self.after) == "fail" and _status(self.before) != "fail"

    @property
    def is_changed(self) -> bool:
        """In its status or, for a check of fairness, in its figure."""
        if _status(self.before) != _status(self.after):
            return True
        old, new = (side.figure if side else None for side in (self.before, self.after))
        moved = old is not None and new is not None and abs(new - old) >= _SHOWN
        return moved and self.name.startswith("fairness.")


def changed_checks(before: dict[str, Checked], after: dict[str, Checked]) -> list[CheckChange]:
    """New failures first."""
    pairs = (CheckChange(name, before.get(name), after.get(name)) for name in after | before)
    return sorted((one for one in pairs if one.is_changed), key=lambda one: not one.is_new_failure)


def _status(check: Checked | None) -> str | None:
    return check.status if check else None
