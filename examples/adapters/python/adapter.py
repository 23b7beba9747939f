import json
import sys
from unittest import mock

from limits import parse, storage, strategies

now_ms: int = 0
mock.patch("time.time", lambda: now_ms / 1000).start()  # The library reads this clock.
mock.patch("threading.Timer").start()  # Its clean-up timer would run on the real one.
limiter = strategies.MovingWindowRateLimiter(storage.MemoryStorage())
for line in sys.stdin:
    request = json.loads(line)
    now_ms = request["unix_ms"]
    accept: bool = limiter.hit(parse("10/minute"), request["key"], cost=request["cost"])
    print(json.dumps({"accept": accept}), flush=True)
