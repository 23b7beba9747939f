//! Each rule for one key, written the slow and obvious way from its whole history.

/// One charge, at a time in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct NaiveCharge {
    pub at: i128,
    pub cost: i128,
    pub rejected: bool,
}

/// A limit's settings, as plain numbers.
#[derive(Clone, Copy, Debug)]
pub struct NaiveLimit {
    pub count: i128,
    pub window: i128,
    pub burst: i128,
}

/// A plain model of an algorithm. It gives the delay of a new request, or `None` if that is
/// refused.
pub type Model = fn(NaiveLimit, &[NaiveCharge], NaiveCharge) -> Option<i128>;

const MILLISECOND: i128 = 1_000_000;

fn total(past: &[NaiveCharge], counts: impl Fn(i128) -> bool) -> i128 {
    past.iter().filter(|charge| counts(charge.at)).map(|charge| charge.cost).sum()
}

fn fits(limit: NaiveLimit, used: i128, new: NaiveCharge) -> Option<i128> {
    (used + new.cost <= limit.count).then_some(0)
}

pub fn clock_window(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    fits(limit, total(past, |at| at / limit.window == new.at / limit.window), new)
}

pub fn own_window(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    let times = past.iter().chain([&new]).map(|charge| charge.at);
    let start = times.reduce(|start, at| if at - start >= limit.window { at } else { start })?;
    fits(limit, total(past, |at| at >= start), new)
}

pub fn sliding_window(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    let ago = |windows| total(past, |at| at / limit.window == new.at / limit.window - windows);
    fits(limit, ago(1) * (limit.window - new.at % limit.window) / limit.window + ago(0), new)
}

/// For times of at least one window, as real clocks have.
pub fn sliding_window_in_doubles(
    limit: NaiveLimit,
    past: &[NaiveCharge],
    new: NaiveCharge,
) -> Option<i128> {
    let unix = |at| format!("{at}e-9").parse::<f64>().unwrap();
    let (now, window) = (unix(new.at), unix(limit.window));
    let index = |time: f64| (time / window).floor();
    let of = |time| total(past, |at| index(unix(at)) == index(time)) as f64;
    let left = (1.0 - ((now - window) / window).rem_euclid(1.0)) * window;
    fits(limit, (of(now - window) * left / window + of(now)).floor() as i128, new)
}

pub fn sliding_log(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    fits(limit, total(past, |at| new.at - at < limit.window), new)
}

pub fn moving_window(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    fits(limit, total(past, |at| new.at - at <= limit.window), new)
}

/// Keeps a balance, in which a token is `limit.window` units.
fn bucket(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge, step: i128) -> Option<i128> {
    let full = limit.burst * limit.window;
    let refilled = |balance: i128, from: i128, to: i128| {
        full.min(balance + (to / step - from / step) * step * limit.count)
    };
    let (balance, last) = past.iter().fold((full, 0), |(balance, last), charge| {
        ((refilled(balance, last, charge.at) - charge.cost * limit.window).max(0), charge.at)
    });
    (refilled(balance, last, new.at) >= new.cost * limit.window).then_some(0)
}

pub fn token_bucket(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    bucket(limit, past, new, 1)
}

pub fn step_bucket(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    bucket(limit, past, new, limit.window)
}

/// The queue is one less than the burst.
pub fn leaky_bucket(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    let (mut work, mut last) = (0, 0);
    for charge in past {
        let ahead = (work - (charge.at - last) * limit.count).max(0);
        (work, last) = (ahead + charge.cost * limit.window, charge.at);
        if charge.rejected {
            work = work.min(limit.burst * limit.window).max(ahead);
        }
    }
    let ahead = (work - (new.at - last) * limit.count).max(0);
    (ahead <= (limit.burst - 1) * limit.window).then(|| (ahead + limit.count - 1) / limit.count)
}

pub fn quota(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    fits(limit, total(past, |_| true).min(limit.count), new)
}

pub fn concurrency(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    let held = past.iter().filter(|charge| !charge.rejected).count();
    fits(limit, held as i128, NaiveCharge { cost: 1, ..new })
}

pub fn haproxy(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    let period = limit.window / MILLISECOND;
    let (mut start, mut previous, mut current, mut seen) = (0, 0, 0, None);
    for now in past.iter().chain([&new]).map(|charge| charge.at / MILLISECOND) {
        if seen.is_none() || now - start >= 2 * period {
            (start, previous, current) = (now, 0, 0);
        } else if now - start >= period {
            (start, previous, current) = (start + period, current, 0);
        }
        (start, current, seen) = (start & !1, current + 1, Some(now));
    }
    (current + previous * (start + period - seen?) / period <= limit.count).then_some(0)
}

/// Tokens are counted in parts, of which one token has as many as the window has nanoseconds.
pub fn traefik(limit: NaiveLimit, past: &[NaiveCharge], new: NaiveCharge) -> Option<i128> {
    const SECOND: i128 = 1_000 * MILLISECOND;
    let rate = (limit.count * SECOND) as f64 / limit.window as f64;
    let (longest, ttl) = match rate {
        ..1.0 => (SECOND / 2, 1 + (1.0 / rate) as i128),
        _ => (SECOND / 2 / rate as i128, 2),
    };
    let refilled = |before: Option<(i128, i128)>, now: i128| match before {
        Some((tokens, last)) if now / SECOND < last / SECOND + ttl => {
            (tokens + (now - last) * limit.count).min(limit.burst * limit.window)
        }
        _ => limit.burst * limit.window,
    };
    let mut bucket = None;
    for charge in past {
        let tokens = refilled(bucket, charge.at);
        let floor = if charge.rejected { tokens.min(0) } else { i128::MIN };
        bucket = Some(((tokens - charge.cost * limit.window).max(floor), charge.at));
    }
    let lacking = (limit.window - refilled(bucket, new.at)).max(0);
    let wait = (lacking + limit.count - 1) / limit.count;
    (wait <= longest).then_some(wait)
}
