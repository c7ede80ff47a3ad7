//! Sandboxes that freeze, and what commands leave running.
