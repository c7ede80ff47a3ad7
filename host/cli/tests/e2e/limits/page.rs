//! The page names only tests that exist.
