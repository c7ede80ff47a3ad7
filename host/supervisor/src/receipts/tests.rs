//! The chain, against a real database.
