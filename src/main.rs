fn main() -> std::process::ExitCode {
    bnlang::main()
}
