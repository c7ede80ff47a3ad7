//! Conditions and templates, by example.
