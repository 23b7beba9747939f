//! The list of algorithms, by the names that users type.

use schemars::JsonSchema;
use serde::Deserialize;

use super::real::{self, nginx::NginxUse};
use super::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, positive, require_fixed_length,
};
use super::{AnyLimiter, LimiterVisitor};
use super::{
    concurrency, fixed_window, leaky_bucket, quota, sliding_log, sliding_window, token_bucket,
};
use crate::model::Rate;

macro_rules! algorithms {
    (
        $($name:literal => $variant:ident($settings:ty),)*
        from configurations only: $($program:literal => $imported:ident($its_settings:ty),)*
    ) => {
        impl Algorithm {
            pub const NAMES: &[&str] = &[$($name,)*];
        }

        algorithms! {
            $(#[serde(rename = $name)] $name => $variant($settings),)*
            $(#[serde(skip)] $program => $imported($its_settings),)*
        }
    };
    ($(#[$serde:meta] $name:literal => $variant:ident($settings:ty),)*) => {
        /// How a limit decides, with that algorithm's own settings.
        #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
        #[serde(rename = "tagged by algorithm")]
        #[schemars(rename = "Algorithm", tag = "algorithm")]
        pub enum Algorithm {
            $(#[$serde] $variant($settings),)*
        }

        impl Algorithm {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$variant(_) => $name,)* }
            }

            pub fn rate(&self) -> Option<Rate> {
                match self { $(Self::$variant(settings) => settings.rate(),)* }
            }

            pub fn defaults(&self) -> AlgorithmDefaults {
                match self { $(Self::$variant(_) => <$settings>::DEFAULTS,)* }
            }

            /// Names the setting at fault. Only settings that pass may be built.
            pub fn check(&self) -> SettingsCheck {
                self.rate().map_or(Ok(()), |rate| positive("rate", rate.count()))?;
                if !match self { $(Self::$variant(_) => <$settings>::FOLLOWS_CALENDAR,)* } {
                    self.rate().map_or(Ok(()), require_fixed_length)?;
                }
                match self { $(Self::$variant(settings) => settings.check(),)* }
            }

            /// One replica's share, rounded down; `None` if that leaves it nothing.
            pub fn divided(&self, replicas: u64) -> Option<Self> {
                let share = |amount: u64| amount.checked_div(replicas).unwrap_or(0);
                let divided = match self {
                    $(Self::$variant(settings) => Self::$variant(settings.resized(share)),)*
                };
                divided.check().is_ok().then_some(divided)
            }

            pub fn build<V: LimiterVisitor>(&self, visitor: V) -> V::Output {
                match self {
                    $(Self::$variant(settings) => if <$settings>::INLINED {
                        visitor.visit(|| settings.counters())
                    } else {
                        visitor.visit(|| self.boxed())
                    })*
                }
            }

            pub fn boxed(&self) -> AnyLimiter {
                match self { $(Self::$variant(settings) => AnyLimiter::new(settings.counters()),)* }
            }
        }
    };
}

algorithms! {
    "fixed-window" => FixedWindow(fixed_window::FixedWindow),
    "sliding-window" => SlidingWindow(sliding_window::SlidingWindow),
    "sliding-log" => SlidingLog(sliding_log::SlidingLog),
    "token-bucket" => TokenBucket(token_bucket::TokenBucket),
    "gcra" => Gcra(token_bucket::TokenBucket),
    "leaky-bucket" => LeakyBucket(leaky_bucket::LeakyBucket),
    "concurrency" => Concurrency(concurrency::Concurrency),
    "quota" => Quota(quota::Quota),
    "nginx" => Nginx(real::nginx::Nginx),
    "haproxy" => Haproxy(real::haproxy::Haproxy),
    "traefik" => Traefik(real::traefik::Traefik),
    "envoy" => Envoy(real::envoy::Envoy),
    "governor" => Governor(real::governor::Governor),
    "go-x-time-rate" => GoXTimeRate(real::go::GoXTimeRate),
    "express-rate-limit" => ExpressRateLimit(real::express::ExpressRateLimit),
    "rate-limiter-flexible" => RateLimiterFlexible(real::flexible::RateLimiterFlexible),
    "limits-fixed-window" => LimitsFixedWindow(real::limits::LimitsFixedWindow),
    "limits-moving-window" => LimitsMovingWindow(real::limits::LimitsMovingWindow),
    "limits-sliding-window" => LimitsSlidingWindow(real::limits_sliding::LimitsSlidingWindow),
    from configurations only:
    "haproxy" => HaproxyTable(real::haproxy_table::HaproxyTable),
}

impl Algorithm {
    /// Drops bookkeeping that cannot matter if no minute ever has more requests than this.
    pub fn simplify_for(&mut self, most_requests_a_minute: u64) {
        if let Self::Nginx(nginx) = self {
            nginx.forget_size_for(most_requests_a_minute);
        }
    }

    /// One count of requests in flight, with a maximum for each `Hit::usage`.
    pub fn concurrency_zone(maximums: Vec<u64>) -> Self {
        Self::Concurrency(concurrency::Concurrency::shared(maximums))
    }

    /// One `limit_req_zone` with every `limit_req` that names it. `Hit::usage` indexes `uses`.
    pub fn nginx_zone(rate: Rate, uses: Vec<NginxUse>, max_keys: Option<usize>) -> Self {
        Self::Nginx(real::nginx::Nginx::shared(rate, uses, max_keys))
    }
}
