//! What starts a procedure, and when.
