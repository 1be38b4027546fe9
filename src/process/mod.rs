//! Child processes that cannot outlive their use: each starts with a clean environment in a process group of
//! its own, which ends on a timeout, when its future is dropped, and when this process dies.

mod child;
mod executable;
mod resources;
mod sandbox;
mod stream;
mod tree;

pub use child::{Error, Exit, command, raise_open_file_limit, run};
pub use executable::Executable;
pub use resources::ResourceLimits;
pub use sandbox::{ChildEnvironment, NoSandbox, Sandbox};
pub use stream::{Limits, StreamingChild};
