//! The proxy that holds the real keys and speaks each provider's dialect.
