//! The first process of every sandbox. It is installed beside `rockpool`, which mounts it in.

fn main() -> std::process::ExitCode {
    agent_runner::main()
}
