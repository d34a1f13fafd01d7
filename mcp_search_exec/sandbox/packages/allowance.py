"""One call's use of the installer: what it may install, and whose time that takes."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from ...background import Background
from ...caller import Caller
from ...processes.confinement.rights import identity
from ...processes.pool import Pool
from ...processes.worker import checked
from ...settings import Settings
from ..protocol.messages import Job
from ..request import Clearance
from .places import packages_folder

if TYPE_CHECKING:
    from .downloads import Downloads
    from .installer import Installer
    from .orders import Delivery, Order

_MAX_WAIT_S = 600  # in all, for a call that has no deadline
_TO_REPORT_S = 2  # left for the program to say that a package did not come in time


class Packages:
    """Holds the installers, which are loaded at their first use so that launching stays quick."""

    def __init__(self, settings: Settings, pool: Pool, tasks: Background) -> None:
        self._settings = settings
        self._pool = pool
        self._tasks = tasks
        self.folder = str(packages_folder(settings.cache_dir))

    @cached_property
    def _downloads(self) -> Downloads:
        from .downloads import Downloads
        from .store import Store

        return Downloads(Store(self._settings.cache_dir), self._tasks)

    @cached_property
    def _for_python(self) -> Installer:
        from .installer import Installer

        return Installer(self._downloads, self._settings.env, self._pool, self._tasks)

    async def deliver(self, order: Order) -> Delivery:
        if order.build.guest == "python":
            return await self._for_python.deliver(order)
        from .npm import Npm

        return await Npm(self._downloads, self._settings.env).deliver(order)


class Allowance:
    """Made as the job starts. The program's clock stops while it waits, if the call has time."""

    def __init__(
        self,
        packages: Packages,
        clearance: Clearance,
        job: Job,
        caller: Caller,
        deadline: float,
    ) -> None:
        self._packages = packages
        self._clearance = clearance
        self._job = job
        self._caller = caller
        self._granted_folder = identity(packages.folder)  # the only one that the worker can read
        ends = anyio.current_time() + job.timeout_s
        self.deadline = min(deadline, ends + _MAX_WAIT_S)
        self._spare_s = max(self.deadline - ends, 0)
        self.lost_s = 0.0  # of the program's own time

    async def answer(self, message: object) -> tuple[Delivery, float]:
        """What to tell the guest, and how long to add to its time."""
        started = anyio.current_time()
        from .orders import Order

        requirements, held = checked(tuple[list[str], dict[str, str]], message)
        give_up_at = self.deadline - _TO_REPORT_S
        policy = self._clearance.packages
        order = Order(requirements, held, policy, self._job.build, self._caller, give_up_at)
        delivery = await self._packages.deliver(order)
        if delivery.packages and identity(self._packages.folder) != self._granted_folder:
            failure = "the folder of packages was deleted during this call. Run the code again."
            failures = dict.fromkeys(requirements, failure)
            delivery = delivery._replace(packages=[], asked_for=[], notes=[], failures=failures)
        waited_s = anyio.current_time() - started
        added_s = min(waited_s, self._spare_s)
        self._spare_s -= added_s
        self.lost_s += waited_s - added_s
        return delivery, added_s
