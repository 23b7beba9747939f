/// It asks for huge pages, which makes the state of a million clients much cheaper to reach.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ratesim::cli::main()
}
