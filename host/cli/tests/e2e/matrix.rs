//! The Matrix channel through the real executable.
