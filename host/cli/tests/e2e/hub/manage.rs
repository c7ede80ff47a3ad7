//! Proposing, explaining, pausing and deleting procedures.
