//! The names of the results, and what kind of number each is.

use std::fmt;

/// What kind of number a metric is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A number of things.
    Count,
    /// From 0 to 1.
    Share,
    /// One count over another.
    Ratio,
    /// A length of time, or a time since the start of the run.
    Seconds,
}

macro_rules! metrics {
    ($($variant:ident $name:literal $unit:ident $meaning:literal,)*) => {
        /// One measure of a run.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Metric {
            $(#[doc = $meaning] $variant,)*
            /// In a stack: attempts that the named limit was the first to refuse.
            RejectedBy(String),
        }

        impl Metric {
            /// Every metric whose name is fixed.
            pub(crate) const FIXED: &[Self] = &[$(Self::$variant,)*];

            /// What it measures, in a few words.
            pub fn meaning(&self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                    Self::RejectedBy(_) => "Attempts that this limit was the first to refuse.",
                }
            }

            /// What kind of number it is.
            pub fn unit(&self) -> Unit {
                match self {
                    $(Self::$variant => Unit::$unit,)*
                    Self::RejectedBy(_) => Unit::Count,
                }
            }
        }

        impl fmt::Display for Metric {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => out.write_str($name),)*
                    Self::RejectedBy(limit) => write!(out, "rejected_by_{limit}"),
                }
            }
        }
    };
}

impl Metric {
    /// Whether it is null for a log that names no clients.
    pub(crate) fn is_about_clients(&self) -> bool {
        matches!(
            self,
            Self::Clients
                | Self::ClientsRejected
                | Self::ClientRejectRate
                | Self::ClientsNewlyFailed
        )
    }

    /// Whether it compares a policy with the baseline.
    pub(crate) fn needs_baseline(&self) -> bool {
        matches!(self, Self::NewlyFailed | Self::NewlySucceeded | Self::ClientsNewlyFailed)
    }
}

metrics! {
    Requests "requests" Count "What clients wanted done.",
    Succeeded "succeeded" Count "Requests that got through in the end.",
    Failed "failed" Count "Requests that clients gave up on.",
    Attempts "attempts" Count "What the policy saw, retries included.",
    Accepted "accepted" Count "Attempts that the policy let through.",
    Rejected "rejected" Count "Attempts that the policy refused.",
    Delayed "delayed" Count "Accepted attempts that a limit held back.",
    Banned "banned" Count "Rejected attempts that got a ban's 403.",
    Keyless "keyless" Count "Attempts that skipped a limit because they lack its key.",
    RejectRate "reject_rate" Share "The share of attempts that were rejected.",
    FailRate "fail_rate" Share "The share of requests that failed.",
    Amplification "amplification" Ratio "Attempts for each request.",
    Clients "clients" Count "Clients that sent anything.",
    ClientsRejected "clients_rejected" Count "Clients rejected at least once.",
    ClientRejectRate "client_reject_rate" Share "The share of clients rejected at least once.",
    CostAccepted "cost_accepted" Count "The total cost let through.",
    PeakRps "peak_rps" Count "The most attempts passed on to the backend in one clock second.",
    WaitP50 "wait_p50" Seconds "The median wait before a request that succeeded reached the backend.",
    WaitP99 "wait_p99" Seconds "The wait that 99% of the requests that succeeded stayed within.",
    WaitMax "wait_max" Seconds "The longest wait of a request that succeeded.",
    FinishedAt "finished_at" Seconds "When the last request succeeded or failed.",
    LastFailureAt "last_failure_at" Seconds "When the last request failed.",
    Unavailable "unavailable" Count "Attempts that the backend answered with 503.",
    TimedOut "timed_out" Count "Attempts that the client gave up waiting for.",
    Shed "shed" Count "Requests that an open circuit breaker failed, in place of sending an attempt.",
    LatencyP50 "latency_p50" Seconds "The median time until a request that succeeded was answered.",
    LatencyP99 "latency_p99" Seconds "The time within which 99% of the requests that succeeded were answered.",
    NewlyFailed "newly_failed" Count "Requests that fail under this policy, and succeed under the baseline.",
    NewlySucceeded "newly_succeeded" Count "Requests that succeed under this policy, and fail under the baseline.",
    ClientsNewlyFailed "clients_newly_failed" Count "Clients with at least one newly failed request.",
}
