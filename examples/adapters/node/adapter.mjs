import { createInterface } from "node:readline";
import { RateLimiterMemory } from "rate-limiter-flexible";

let nowMs = 0;
Date.now = () => nowMs; // The library reads this clock.
const limiter = new RateLimiterMemory({ points: 10, duration: 60 });
for await (const line of createInterface({ input: process.stdin })) {
  /** @type {{ unix_ms: number, key: string, cost: number }} */
  const request = JSON.parse(line);
  nowMs = request.unix_ms;
  const answer = await limiter.consume(request.key, request.cost).then(
    () => ({ accept: true }),
    (refusal) => ({ accept: false, retry_after_ms: refusal.msBeforeNext }),
  );
  console.log(JSON.stringify(answer));
}
