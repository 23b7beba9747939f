//! Drives the governor crate on ratesim's virtual clock, and reports its first difference from
//! each policy. Put your own limiter in its place to regression-test it.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::FakeRelativeClock;
use governor::{Quota, RateLimiter};
use ratesim::{Call, Draft, Error};

fn main() -> Result<(), Error> {
    let scenario = Draft::new()
        .traffic(
            "users",
            r#"clients = 20
                             arrivals = { kind = "poisson", rate = "4/s" }
                             retry = { attempts = 3, jitter = "full" }"#,
        )?
        .policy("model: governor 3/s")?
        .policy("window: fixed-window 3/s")?
        .set("duration", "10m")?
        .build()?;

    for policy in ["model", "window"] {
        let clock = FakeRelativeClock::default();
        let quota = Quota::per_second(NonZeroU32::new(3).expect("3 is not zero"));
        let limiter = RateLimiter::hashmap_with_clock(quota, clock.clone());
        let mut previous = Duration::ZERO;
        let accepts = |call: &Call| {
            clock.advance(call.elapsed - previous);
            previous = call.elapsed;
            limiter.check_key(&call.keys[0]).is_ok()
        };
        match scenario.first_difference(policy, accepts)? {
            None => println!("{policy}: every decision agrees"),
            Some(difference) => println!("{policy}: {difference}"),
        }
    }
    Ok(())
}
