//! The provider or the engine is away for a while.
