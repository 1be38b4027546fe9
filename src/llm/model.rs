//! One model at one provider.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Direct, Program, Spec};
use crate::config::ModelSettings;

pub struct Model {
    name: String,
    spec: Spec,
    access: Access,
    limiter: Arc<Semaphore>,
}

pub enum Access {
    Direct(Direct),
    Program(Box<Program>),
}

impl Model {
    pub(super) fn new(name: &str, settings: &ModelSettings, access: Access, limiter: Arc<Semaphore>) -> Self {
        Self { name: name.to_owned(), spec: Spec::of(settings), access, limiter }
    }

    /// The operator's name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Says why the model cannot be used, as far as that shows without spending anything.
    pub async fn check(&self) -> Result<(), String> {
        match &self.access {
            Access::Direct(_) => Ok(()),
            Access::Program(program) => program.prepare().await.map(drop),
        }
    }

    /// The limit on calls in flight, shared by all models of this provider. A caller holds a permit for each call.
    pub fn limiter(&self) -> &Semaphore {
        &self.limiter
    }
}
