//! Tests of the real program, a file per feature. They build as one binary, with the fakes in `support`.
#![cfg(test)]

mod fakes;
mod support;
