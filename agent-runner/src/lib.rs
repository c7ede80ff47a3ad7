//! The agent loop and its tools, which run inside the sandbox.
