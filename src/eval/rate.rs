//! Precision, recall and F1, with 95% confidence intervals.

use serde::Serialize;

/// For 95% of a normal distribution.
const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// Absent where there is nothing to divide by.
    pub value: Option<f64>,
    pub interval: [f64; 2],
}

impl Rate {
    /// With Wilson's interval, which stays within 0 and 1 for the smallest samples.
    pub fn of(hits: usize, total: usize) -> Self {
        if total == 0 {
            return Self { value: None, interval: [0.0, 1.0] };
        }
        let (hits, total) = (hits as f64, total as f64);
        let spread = Z * (hits * (total - hits) / total + Z * Z / 4.0).sqrt();
        let bound = |spread: f64| ((hits + Z * Z / 2.0 + spread) / (total + Z * Z)).clamp(0.0, 1.0);
        Self { value: Some(hits / total), interval: [bound(-spread), bound(spread)] }
    }

    /// F1. Its interval is made from the ends of the other two, so it errs on the wide side.
    fn harmonic_mean(self, other: Self) -> Self {
        let mean = |a: f64, b: f64| if a + b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 };
        let value = match (self.value, other.value) {
            (Some(a), Some(b)) => Some(mean(a, b)),
            // If one rate is zero, F1 is zero whatever the other is.
            (a, b) => a.or(b).filter(|&known| known == 0.0),
        };
        Self { value, interval: [0, 1].map(|end| mean(self.interval[end], other.interval[end])) }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [low, high] = self.interval;
        match self.value {
            Some(value) => write!(f, "{value:.2} ({low:.2} to {high:.2})"),
            None => f.write_str("n/a"),
        }
    }
}

/// The counts that precision, recall and F1 are made from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub findings: usize,
    /// Findings that are paired with an expected one.
    pub right: usize,
    pub expected: usize,
    /// Expected findings that are paired. Over all severities, the same as `right`.
    pub found: usize,
}

impl Score {
    /// Precision, recall and F1.
    pub fn rates(self) -> [Rate; 3] {
        let precision = Rate::of(self.right, self.findings);
        let recall = Rate::of(self.found, self.expected);
        [precision, recall, precision.harmonic_mean(recall)]
    }
}

/// A rate with nothing to divide by is written as 0, with an interval from 0 to 1.
impl Serialize for Score {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [precision, recall, f1] = self.rates();
        let Self { findings, right, expected, found } = self;
        let value = |rate: Rate| rate.value.unwrap_or(0.0);
        serde_json::json!({
            "precision": value(precision), "recall": value(recall), "f1": value(f1),
            "intervals": { "precision": precision.interval, "recall": recall.interval, "f1": f1.interval },
            "counts": { "findings": findings, "right": right, "expected": expected, "found": found },
        })
        .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion", table II.
    #[test]
    fn intervals_agree_with_published_ones() {
        let interval = |hits, total| Rate::of(hits, total).interval.map(|end| format!("{end:.4}"));
        assert_eq!(interval(81, 263), ["0.2553", "0.3662"]);
        assert_eq!(interval(0, 20), ["0.0000", "0.1611"]);
        assert_eq!(interval(1, 29), ["0.0061", "0.1718"]);
    }

    #[test]
    fn a_reviewer_that_says_nothing_has_no_precision_and_an_f1_of_zero() {
        let values = |expected| Score { expected, ..Score::default() }.rates().map(|rate| rate.value);
        assert_eq!(values(3), [None, Some(0.0), Some(0.0)]);
        assert_eq!(values(0), [None; 3]);
    }
}
