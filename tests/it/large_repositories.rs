//! large_repositories
