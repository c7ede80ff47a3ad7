//! The Irc channel through the real executable.
