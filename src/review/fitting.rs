//! Fits a list into a limited part of a prompt.

#[derive(Default)]
pub struct Fitting {
    pub text: String,
    pub left_out: usize,
}

impl Fitting {
    /// An entry that does not fit whole is skipped, so that it does not hide shorter ones after it.
    pub fn of(entries: impl IntoIterator<Item = impl AsRef<str>>, max_bytes: usize) -> Self {
        let mut fitting = Self::default();
        for entry in entries {
            if fitting.text.len() + entry.as_ref().len() <= max_bytes {
                fitting.text += entry.as_ref();
            } else {
                fitting.left_out += 1;
            }
        }
        fitting
    }
}
