fn main() -> std::process::ExitCode {
    driftd::cli::main()
}
