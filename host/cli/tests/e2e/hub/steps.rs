//! Steps that wait, fail and branch.
