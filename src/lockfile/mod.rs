//! Lock files: their formats, what changed between two versions, and the rules that such a change can break. Everything
//! here is pure and blocking.

mod address;
mod changes;
mod formats;
mod locate;
mod package;
mod rules;
#[cfg(test)]
mod tests;
mod version;

pub use address::{PUBLIC_HOSTS, host_of};
pub use changes::changes;
pub use formats::{Ecosystem, Format, MANIFESTS, REGISTRY_SETTINGS, is_manifest};
pub use locate::locate;
pub use package::{GO_MOD, Hash, Package, Packages};
pub use rules::{Violation, code, violations};
