//! One group spends, and the others keep their share.
