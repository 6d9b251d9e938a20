//! Lines over time, in SVG that stretches to its place.

use maud::{Markup, html};

use crate::format::span;
use crate::widgets::empty;

/// A name, and a value for each step.
pub(crate) type Series<'a> = (&'a str, Vec<f64>);

fn points(values: &[f64], top: f64) -> String {
    let width = (values.len().max(2) - 1) as f64;
    values
        .iter()
        .enumerate()
        .map(|(index, it)| {
            format!("{:.1},{:.1} ", 600.0 * index as f64 / width, 100.0 - 98.0 * it / top)
        })
        .collect()
}

/// The next of 1, 2 and 5 times a power of ten.
fn round_up(most: f64) -> f64 {
    let unit = 10_f64.powf(most.log10().floor());
    [1.0, 2.0, 5.0, 10.0]
        .into_iter()
        .map(|it| it * unit)
        .find(|it| *it >= most && most > 0.0)
        .unwrap_or(1.0)
}

/// The steps are `step` milliseconds apart, and end now.
pub(crate) fn lines(
    title: &str,
    all: &[Series<'_>],
    step: f64,
    show: impl Fn(f64) -> String,
) -> Markup {
    if all.iter().all(|it| it.1.len() < 2) {
        return html! { figure.card { h2 { (title) } (empty("The chart appears once there are two measurements.")) } };
    }
    let top = round_up(all.iter().flat_map(|it| &it.1).copied().fold(0.0, f64::max));
    html! {
        figure.card.chart {
            figcaption {
                h2 { (title) }
                @for (index, (name, values)) in all.iter().enumerate() { span class={ "legend s" (index) } { (name) " " b { (show(values.last().copied().unwrap_or(0.0))) } } }
            }
            .axis { (show(top)) }
            svg viewBox="0 0 600 100" preserveAspectRatio="none" role="img" aria-label=(title) {
                path.grid d="M0 2H600M0 51H600M0 100H600" {}
                @for (index, (_, values)) in all.iter().enumerate().filter(|it| it.1.1.len() > 1).rev() {
                    g class={ "s" (index) } { polygon points={ "0,100 " (points(values, top)) "600,100" } {} polyline points=(points(values, top)) {} }
                }
            }
            .axis { span { (span(step * all.first().map_or(0, |it| it.1.len()) as f64)) " ago" } span { "now" } }
        }
    }
}

pub(crate) fn spark(values: &[f64]) -> Markup {
    let top = values.iter().copied().fold(1.0, f64::max);
    html! { svg.spark.s0 viewBox="0 -10 600 120" preserveAspectRatio="none" aria-hidden="true" { polyline points=(points(values, top)) {} } }
}
