//! A company's own certificate authority, for models, GitHub and git.
