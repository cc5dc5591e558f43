"""The daily limit on requests that carry an image, from chat and from the desktop alike."""

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.budgets import vision_days


class VisionBudgetSpent(TurnError):
    """No picture may be sent now. Text still may."""


class VisionBudget:
    def __init__(self, database: Database, local_time: LocalTime, settings: Settings) -> None:
        self._database, self._local_time = database, local_time
        # A limit that cannot be read may have been meant as a lower one than the default.
        self._problem = settings.problem_with(Part.VISION)
        self.limit = 0 if self._problem else settings.vision_budget

    def used(self) -> int:
        return self._used_on(self._local_time.today().isoformat())

    def left(self) -> int:
        return max(0, self.limit - self.used())

    def check(self) -> None:
        if not self.left():
            raise self._refusal()

    def charge(self) -> None:
        """Count a request. Call before it, so that neither a crash nor another turn slips past."""
        day = self._local_time.today().isoformat()
        with self._database.transaction():
            if (used := self._used_on(day)) >= self.limit:
                raise self._refusal()
            self._database.put(vision_days, day, used=used + 1)

    def report(self) -> str:
        """Today's use of the limit, in plain text."""
        if not self.limit:
            return f"Vision is off: {self._problem or 'HYDRA_VISION_BUDGET is 0.'}"
        return f"Vision: {self.used()}/{self.limit} requests used today, {self.left()} left."

    def _used_on(self, day: str) -> int:
        row = self._database.get(vision_days, day)
        return int(row["used"]) if row else 0

    def _refusal(self) -> VisionBudgetSpent:
        if not self.limit:
            return VisionBudgetSpent(f"{escape(self.report())} Text still works.")
        return VisionBudgetSpent(
            f"Today's vision budget is used up ({self.used()}/{self.limit} requests with a "
            "picture). It starts again at midnight, and text still works. "
            "An owner can raise `HYDRA_VISION_BUDGET`."
        )
