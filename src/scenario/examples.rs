//! The scenarios that ship inside the binary.

macro_rules! examples {
    ($($name:literal,)*) => {
        /// Names and texts, in the order of the course.
        pub const EXAMPLES: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../scenarios/", $name, ".toml"))),)*];
    };
}

examples! {
    "edge-burst",
    "steady-rate",
    "weighted-estimate",
}
