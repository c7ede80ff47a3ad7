//! Each limit of docs/limits.md that no other test goes past.

mod page;
