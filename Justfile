# List the recipes
default:
    @just --list

# The tests that need no engine, server or download
test:
    cargo test --workspace

# Formatting and lints
lint:
    .ci/lint

# Everything that CI runs. It installs packages and starts engines, so use a throwaway machine
ci:
    .ci/run

# Reply times beside their floors, and memory, through Docker
bench *NAMES:
    cargo bench --package rockpool --no-default-features --bench bench -- {{NAMES}}
