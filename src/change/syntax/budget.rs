//! A bound on the work that one text can cause.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// Work is counted rather than timed, so that the same text gives the same result on any machine. The
/// clock only catches what counting cannot see.
const MAX_TIME: Duration = Duration::from_secs(20);

/// Its unit is a hundred steps of tree-sitter, or one piece of text read.
pub struct Budget {
    left: Cell<usize>,
    started: Instant,
}

impl Budget {
    pub fn for_text(text: &str) -> Self {
        Self { left: Cell::new(2_000 + text.len() / 8), started: Instant::now() }
    }

    pub fn spend(&self) -> ControlFlow<()> {
        self.left.set(if self.started.elapsed() < MAX_TIME { self.left.get().saturating_sub(1) } else { 0 });
        if self.is_spent() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }
}
