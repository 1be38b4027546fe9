//! What the base branch changed between two merge bases of one pull request.
