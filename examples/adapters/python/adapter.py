import json
import sys
import time

from limits import parse, storage, strategies

now_ms: int = 0
time.time = lambda: now_ms / 1000  # The library reads this clock.
limiter = strategies.MovingWindowRateLimiter(storage.MemoryStorage())
for line in sys.stdin:
    request = json.loads(line)
    now_ms = request["unix_ms"]
    accept: bool = limiter.hit(parse("10/minute"), request["key"], cost=request["cost"])
    print(json.dumps({"accept": accept}), flush=True)
