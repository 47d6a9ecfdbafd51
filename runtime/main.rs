//! The `skilldeck` command.

fn main() -> std::process::ExitCode {
    skilldeck::cli::main()
}
