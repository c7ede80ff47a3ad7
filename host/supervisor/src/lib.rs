//! The store, cursors, turns and outbox.
