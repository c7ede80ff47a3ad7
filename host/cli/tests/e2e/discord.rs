//! The Discord channel through the real executable.
