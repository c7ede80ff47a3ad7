//! Stand-in servers and a throwaway install, for tests and benchmarks.
