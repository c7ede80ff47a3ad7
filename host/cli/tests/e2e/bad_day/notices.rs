//! The owner learns of whatever did not happen.
