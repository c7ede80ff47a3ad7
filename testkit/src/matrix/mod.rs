//! A stand-in for matrix.
