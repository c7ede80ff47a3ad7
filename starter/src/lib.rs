//! The built-in starter model.
