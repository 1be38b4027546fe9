//! Rate limits, outages and restarts cost time, and never a turn that was paid for.
