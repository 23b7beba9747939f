//! The `ratesim` program, which is a client of the library's public API.

#![forbid(unsafe_code)]

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
