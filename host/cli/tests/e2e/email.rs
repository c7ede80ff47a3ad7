//! The Email channel through the real executable.
