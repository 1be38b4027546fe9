//! Tests of the real program, a file per feature. They build as one binary, with the fakes in `support`.
#![cfg(test)]

mod budget;
mod fakes;
mod providers;
mod support;
mod tools;
