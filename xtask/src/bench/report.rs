//! Figures, their targets, and the Markdown table that sets them side by side.

use std::time::Duration;

/// One row of the table.
pub(super) struct Figure {
    pub work: &'static str,
    pub unit: &'static str,
    pub target: Target,
}

/// A bound on Moldau's figure, given Kafka's from the same run.
#[derive(Clone, Copy)]
pub(super) enum Target {
    TimesLess(f64),
    TimesMore(f64),
    AtMostTimes(f64),
    /// Any amount less.
    Less,
    /// Less or equal.
    NoMore,
    /// At most [`LEVEL_TOLERANCE`] times as much.
    Level,
    /// The figure is only reported.
    None,
}

const LEVEL_TOLERANCE: f64 = 1.1;

impl Target {
    fn is_met(self, kafka: f64, moldau: f64) -> Option<bool> {
        match self {
            Self::TimesLess(times) => Some(moldau * times <= kafka),
            Self::TimesMore(times) => Some(moldau >= kafka * times),
            Self::AtMostTimes(times) => Some(moldau <= kafka * times),
            Self::Less => Some(moldau < kafka),
            Self::NoMore => Some(moldau <= kafka),
            Self::Level => Some(moldau <= kafka * LEVEL_TOLERANCE),
            Self::None => None,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::TimesLess(times) => format!("{times}× less"),
            Self::TimesMore(times) => format!("{times}× more"),
            Self::AtMostTimes(times) => format!("at most {times}×"),
            Self::Less => "less".into(),
            Self::NoMore => "no more".into(),
            Self::Level => "level".into(),
            Self::None => String::new(),
        }
    }
}

pub(super) const TABLE_HEAD: &str =
    "| Work | Kafka | Moldau | Ratio | Target | Result |\n|---|--:|--:|--:|--:|---|";

impl Figure {
    pub(super) const fn new(work: &'static str, unit: &'static str, target: Target) -> Self {
        Self { work, unit, target }
    }

    pub(super) fn show(&self, value: f64) -> String {
        format!("{} {}", three_digits(value), self.unit)
    }

    /// A line of the table. A broker that was not run leaves its cell and the verdict empty.
    pub(super) fn row(&self, kafka: Option<f64>, moldau: Option<f64>) -> String {
        let cell = |value: Option<f64>| value.map(|value| self.show(value)).unwrap_or_default();
        let both = kafka.zip(moldau);
        let ratio = both.map(|(kafka, moldau)| ratio(kafka, moldau)).unwrap_or_default();
        let result = match both.and_then(|(kafka, moldau)| self.target.is_met(kafka, moldau)) {
            Some(true) => "met",
            Some(false) => "**missed**",
            None => "",
        };
        let (work, target) = (self.work, self.target.describe());
        format!("| {work} | {} | {} | {ratio} | {target} | {result} |", cell(kafka), cell(moldau))
    }
}

pub(super) fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// The value that `fraction` of the samples do not exceed: 0.5 gives the median.
pub(crate) fn quantile(samples: &mut [f64], fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * fraction).ceil() as usize - 1]
}

fn ratio(kafka: f64, moldau: f64) -> String {
    if kafka == 0.0 || moldau == 0.0 {
        String::new()
    } else if moldau < kafka {
        format!("{}× less", three_digits(kafka / moldau))
    } else {
        format!("{}× more", three_digits(moldau / kafka))
    }
}

/// Rounds to three significant digits, which is more than repeats from run to run.
pub(crate) fn three_digits(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let decimals = 2 - value.log10().floor() as i32;
    if decimals > 0 {
        return format!("{value:.*}", decimals as usize);
    }
    let step = 10f64.powi(-decimals);
    let mut digits = format!("{:.0}", (value / step).round() * step);
    for comma in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(comma, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_judges_the_ratio_in_the_direction_of_its_target() {
        let row = |target, kafka, moldau| Figure::new("w", "s", target).row(kafka, Some(moldau));
        let kafka = Some(75.0);
        assert_eq!(
            row(Target::TimesLess(2.5), kafka, 30.0),
            "| w | 75.0 s | 30.0 s | 2.50× less | 2.5× less | met |"
        );
        assert!(row(Target::TimesLess(2.5), kafka, 31.0).contains("missed"));
        assert!(row(Target::TimesLess(2.5), kafka, 750.0).contains("missed"));
        assert!(row(Target::TimesMore(6.0), kafka, 450.0).contains("6.00× more | 6× more | met"));
        assert!(row(Target::TimesMore(6.0), kafka, 10.0).contains("missed"));
        assert!(row(Target::Level, kafka, 80.0).contains("met"));
        assert!(row(Target::Level, kafka, 85.0).contains("missed"));
        assert!(row(Target::Less, kafka, 75.0).contains("missed"));
        assert!(row(Target::NoMore, kafka, 75.0).contains("met"));
        assert!(row(Target::NoMore, kafka, 75.1).contains("missed"));
        assert_eq!(row(Target::Less, None, 1.0), "| w |  | 1.00 s |  | less |  |");
    }

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.003_456, 4.6, 145.4, 2_345.0, 1_234_567.0].map(three_digits);
        assert_eq!(shown, ["0.00346", "4.60", "145", "2,350", "1,230,000"]);
    }

    #[test]
    fn quantiles_are_samples() {
        assert_eq!(quantile(&mut [9.0, 1.0, 4.0], 0.5), 4.0);
        assert_eq!(quantile(&mut [7.0], 0.5), 7.0);
        assert_eq!(quantile(&mut (1..=200).map(f64::from).collect::<Vec<_>>(), 0.99), 198.0);
    }
}
