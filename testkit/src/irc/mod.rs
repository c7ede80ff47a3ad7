//! A stand-in for irc.
