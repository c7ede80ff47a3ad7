//! A stand-in for discord.
