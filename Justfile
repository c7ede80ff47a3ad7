# List the recipes
default:
    @just --list

# The tests that need no engine, server or download
test:
    cargo test --workspace

# Write docs/reference/ again, after a change to a command, a config key or a limit
references:
    ROCKPOOL_WRITE_REFERENCES=1 cargo test --workspace --test e2e -- references::

# Keep a home written by this version, for later ones to open. `just fixture replace` overwrites it. It needs bubblewrap
fixture HOW="new":
    ROCKPOOL_FIXTURE={{quote(HOW)}} cargo test --workspace --test e2e -- compat::recipe:: --ignored

# Formatting and lints
lint:
    .ci/lint

# Everything that CI runs. It installs packages and starts engines, so use a throwaway machine
ci:
    .ci/run

# Each target beside its floor, through Docker, for what install.sh builds given a key. ROCKPOOL_BENCH_BINARY names another build
bench *NAMES:
    [ -n "${ROCKPOOL_BENCH_BINARY:-}" ] || \
        ANTHROPIC_API_KEY=unused ROCKPOOL_HOME=target/measured ./install.sh --no-start --prefix target/measured
    ROCKPOOL_BENCH_BINARY=${ROCKPOOL_BENCH_BINARY:-$PWD/target/measured/bin/rockpool} \
        cargo bench --package rockpool --no-default-features --bench bench -- {{NAMES}}

# The reader's time and memory for a long workbook and a long PDF, beside a tenth of each. It needs Linux
bench-reader:
    cargo bench --package rockpool-reader --bench read

# Have LibreOffice save the reader's test files again, from every source in reader/tests/files or from those named
reader-files *SOURCES:
    reader/tests/files/save.sh {{SOURCES}}

# Fuzz one parser, or each in turn, for so many seconds. It needs Linux and a C++ compiler
fuzz TARGET="all" SECONDS="60":
    fuzz/run {{quote(TARGET)}} {{quote(SECONDS)}}

# A tool-calling turn against a real Ollama. The first run downloads it and a 700 MB model
real-model:
    cargo build --package rockpool --no-default-features
    scripts/real-model "${CARGO_TARGET_DIR:-target}/debug/rockpool"

# Read, call, trigger and restart against a real Home Assistant. It needs Linux and micromamba, and the first run installs it
home-assistant ROCKPOOL="":
    {{ if ROCKPOOL == "" { "cargo build --package rockpool" } else { "" } }}
    scripts/home_assistant.py \
        {{ if ROCKPOOL == "" { '"${CARGO_TARGET_DIR:-target}/debug/rockpool"' } else { quote(ROCKPOOL) } }}

# Score the starter model on 100 first messages. It needs bubblewrap, and the first run downloads the model
starter-score MESSAGES="starter/tests/first-messages.tsv":
    [ -n "${ROCKPOOL_BENCH_BINARY:-}" ] || cargo build --package rockpool
    scripts/starter_score.py "${ROCKPOOL_BENCH_BINARY:-${CARGO_TARGET_DIR:-target}/debug/rockpool}" \
        "${ROCKPOOL_MODELS:-$HOME/.cache/rockpool-models}" {{quote(MESSAGES)}}

# Replay AgentDojo's tasks and injections, or those of the suites named. It needs bubblewrap, and the first run installs it
agentdojo *SUITES:
    [ -n "${ROCKPOOL_BENCH_BINARY:-}" ] || cargo build --package rockpool
    [ -x ~/.cache/rockpool-agentdojo/bin/pip ] || python3 -m venv ~/.cache/rockpool-agentdojo
    ~/.cache/rockpool-agentdojo/bin/pip install --quiet --disable-pip-version-check agentdojo==0.1.35
    ~/.cache/rockpool-agentdojo/bin/python -B scripts/agentdojo_score.py \
        "${ROCKPOOL_BENCH_BINARY:-${CARGO_TARGET_DIR:-target}/debug/rockpool}" {{SUITES}}

# Build the serial board's firmware
firmware:
    scripts/firmware build

# Rockpool talking to the built firmware under qemu-system-arm. Without ROCKPOOL, it builds one
firmware-qemu ROCKPOOL="": firmware
    scripts/firmware clippy -- -D warnings
    {{ if ROCKPOOL == "" { "cargo build --package rockpool" } else { "" } }}
    scripts/firmware_qemu.py firmware/target/thumbv7em-none-eabihf/release/rockpool-nucleo-f401re \
        {{ if ROCKPOOL == "" { '"${CARGO_TARGET_DIR:-target}/debug/rockpool"' } else { quote(ROCKPOOL) } }}

# The daemon against the kernel's GPIO simulator, under QEMU. The first run downloads both
gpio-sim:
    cargo build --package rockpool
    scripts/gpio-sim "${CARGO_TARGET_DIR:-target}/debug/rockpool"

# A tarball and a .deb for each of x86_64 and aarch64, or for those named, in target/dist
dist *ARCH:
    scripts/dist {{ARCH}}

# Install what `just dist` made, and have each package answer a message. It needs Docker
dist-check:
    scripts/dist-check "${CARGO_TARGET_DIR:-target}/dist"

# Type-check the code for macOS on Apple silicon, without the starter model and WhatsApp
check-macos:
    scripts/dist-cargo check aarch64-apple-darwin --no-default-features --features hardware

# Kill the daemon at every crash point, and at every pair of them. It takes hours
crashes PAIRS="1000000":
    ROCKPOOL_SWEEP_PAIRS={{PAIRS}} cargo test --workspace --test e2e -- --ignored --nocapture crashes::sweep::no_crash_loses

# Cut the power at random points of the same scenarios. It needs root, loop devices and bubblewrap; see docs/internals/testing.md
power-cuts RUNS="2000" SEED=`date +%s`:
    ROCKPOOL_SWEEP_CUTS={{RUNS}} ROCKPOOL_SWEEP_SEED={{SEED}} \
        cargo test --workspace --test e2e -- crashes::power:: --ignored --nocapture

# Random faults against a Docker of its own. It needs root and libfaketime; see docs/internals/testing.md
soak FAULTS="1000" SEED=`date +%s` OUTAGE_SECONDS="150":
    ROCKPOOL_SOAK_FAULTS={{FAULTS}} ROCKPOOL_SOAK_SEED={{SEED}} ROCKPOOL_SOAK_OUTAGE_SECONDS={{OUTAGE_SECONDS}} \
        cargo test --workspace --test e2e -- soak::random_faults --ignored --nocapture
