//! The counts that are followed over time.

macro_rules! flow {
    ($($(#[$doc:meta])* $count:ident,)*) => {
        /// The counts of requests, attempts and outcomes over some span of time.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Flow {
            $($(#[$doc])* pub $count: u64,)*
        }

        impl Flow {
            pub const NAMES: &[&str] = &[$(stringify!($count),)*];

            /// In the order of `NAMES`.
            pub fn counts(&self) -> impl Iterator<Item = u64> + use<> {
                [$(self.$count,)*].into_iter()
            }

            #[inline(always)]
            pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
                Self { $($count: combine(self.$count, other.$count),)* }
            }
        }
    };
}

flow! {
    requests,
    accepted,
    rejected,
    /// Attempts after a request's first.
    retried,
    /// Attempts that reached the backend.
    passed_on,
    succeeded,
    failed,
    unavailable,
    timed_out,
}

impl Flow {
    pub fn attempts(&self) -> u64 {
        self.accepted + self.rejected
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        self.zip(other, |ours, theirs| ours + theirs)
    }
}
