"""What goes wrong between the kills."""

import asyncio
import time
from collections import Counter

from aiohttp import web

from tests.soak.judge import IN_FLIGHT, LOST_ANSWER, Excuse
from tests.soak.machine import end

HOUR = 3600
_SENDS = ("/sendMessage", "/sendDocument", "/messages", "/chat.postMessage", "/chat.update")


class Faults:
    """Make it before the stand-ins listen."""

    def __init__(self, witness, model, disk, clock, hang):
        self.counts, self.excuses, self.daemon = Counter(), [], None
        self.full_since = self.full_until = 0.0
        self._witness, self._model, self._disk, self._clock = witness, model, disk, clock
        self._hang, self._hangs, self._under_way = hang, {}, {}
        for name, server in (witness.servers | {"model": model}).items():
            server.app.middlewares.append(self._hanging(name))
        self.kinds = {
            "outages": self._outage,
            "429s": self._flood,
            "dropped connections": self._drop,
            "hung calls": self._hang_next,
            "lost answers": self._lose_answer,
            "model faults": self._model_fault,
            "agents killed": self._kill_agent,
            "clock jumps": self._jump,
            **({"full disks": self._fill} if disk.can_fill else {}),
        }

    def begin(self, kind, random):
        """`random` is this fault's own, so that timing cannot change what the others draw."""
        name = random.choice(list(self._witness.platforms))
        key = name if kind in ("outages", "dropped connections") else kind  # One at a time.
        if key not in self._under_way or self._under_way[key].done():
            self.counts[kind] += 1
            self._under_way[key] = asyncio.create_task(self.kinds[kind](name, random))

    async def over(self):
        await asyncio.gather(*self._under_way.values())
        self._hangs.clear()
        self._model.script.failures.clear()

    async def _outage(self, name, random):
        platform = self._witness.platforms[name]
        self._cut(name)
        await platform.unplug()
        await asyncio.sleep(self._a_while(random))
        await platform.listen()

    async def _flood(self, name, random):
        self._witness.platforms[name].rate_limit_next_write(random.randint(1, 3))

    async def _drop(self, name, random):
        self._cut(name)
        await self._witness.platforms[name].disconnect()

    async def _hang_next(self, name, random):
        self._hangs[random.choice((name, name, "model"))] = "before"

    async def _lose_answer(self, name, random):
        self._hangs[name] = "after"

    async def _model_fault(self, name, random):
        self._model.script.failures += [random.choice((429, 500, 503))] * random.randint(1, 4)

    async def _kill_agent(self, name, random):
        agents = self.daemon.agents()
        self.counts["agents killed"] -= not agents
        end(agents)

    async def _jump(self, name, random):
        self._clock.jump(random.choice((-3 * HOUR, -HOUR, -90, 90, HOUR, 7 * HOUR)))

    async def _fill(self, name, random):
        # SQLite writes over its old log, so it would take a while to notice.
        if self.daemon.alive:
            await asyncio.to_thread(self.daemon.execute, "PRAGMA wal_checkpoint(TRUNCATE)")
        self.full_since = time.monotonic()
        self.full_until = self.full_since + self._a_while(random)
        try:
            while time.monotonic() < self.full_until:
                self._disk.fill()
                await asyncio.sleep(0.02)
        finally:
            self._disk.free()

    def _a_while(self, random):
        return min(self._hang, random.uniform(0.5, 4))

    def _cut(self, name):
        now = time.monotonic()
        self.excuses.append(Excuse(LOST_ANSWER, now - IN_FLIGHT, now + IN_FLIGHT, name))

    def _hanging(self, name):
        @web.middleware
        async def hang(request, handler):
            when = self._hangs.get(name)
            is_send = request.method == "POST" and request.path.endswith(_SENDS)
            if not when or "Upgrade" in request.headers or (when == "after" and not is_send):
                return await handler(request)
            del self._hangs[name]
            if when == "after":
                began = time.monotonic()
                await handler(request)
                self.excuses.append(Excuse(LOST_ANSWER, began, time.monotonic(), name))
            await asyncio.sleep(self._hang if when == "before" else 0.5)
            if request.transport:
                request.transport.abort()
            return web.Response(status=504)

        return hang
