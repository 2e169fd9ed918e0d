//! The trend as a bar for each day, in the colours of its severities.

use askama::Template;
use askama::filters::HtmlSafe;

use super::parts::{Badge, Tone};
use super::words::{grouped, span};
use crate::ops::views::trend::{BySeverity, Day, Trend};

/// In percent of the chart's height, as all lengths here are of its height or width.
const THINNEST: f64 = 1.5;
const TALLEST: f64 = 100.0 - 2.0 * THINNEST;
/// Fewer leave no room to say so.
const UNWATCHED_DAYS_LABELLED: usize = 4;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    movement: String,
    peak: String,
    first_date: String,
    /// The width of the days before driftd watched, which have no bars.
    unwatched: f64,
    labels_unwatched: bool,
    bar_width: f64,
    bars: Vec<Bar>,
    times_to_resolve: Vec<Badge>,
}

struct Bar {
    x: f64,
    title: String,
    /// Each with its top and its height.
    blocks: Vec<(Tone, f64, f64)>,
}

impl HtmlSafe for Chart {}

impl Chart {
    pub fn of(trend: &Trend) -> Chart {
        let days = &trend.days;
        let peak = days.iter().map(|day| day.open).max().unwrap_or_default();
        let (opened, closed) = days.iter().fold((0, 0), |sum, day| (sum.0 + day.opened, sum.1 + day.closed));
        let (pitch, unwatched) = (100.0 / days.len() as f64, days.iter().filter(|day| !day.watched).count());
        let watched = days.iter().enumerate().filter(|(_, day)| day.watched);
        let time = |(tone, seconds): (Tone, Option<i64>)| {
            Some(Badge::new(tone, format!("{tone} {}", span(seconds?))))
        };
        Chart {
            movement: format!("{} opened, {} closed", grouped(opened), grouped(closed)),
            peak: grouped(peak),
            first_date: days.first().map(date).unwrap_or_default(),
            unwatched: unwatched as f64 * pitch,
            labels_unwatched: unwatched >= UNWATCHED_DAYS_LABELLED,
            bar_width: 0.8 * pitch,
            bars: watched.map(|(number, day)| Bar::of(day, (number as f64 + 0.1) * pitch, peak)).collect(),
            times_to_resolve: toned(trend.median_seconds_to_resolve).into_iter().filter_map(time).collect(),
        }
    }
}

impl Bar {
    fn of(day: &Day, x: f64, peak: u64) -> Bar {
        let (mut top, mut blocks) = (100.0, Vec::new());
        for (tone, count) in toned(day.open_by_severity).into_iter().filter(|(_, count)| *count > 0) {
            let height = (count as f64 * TALLEST / peak as f64).max(THINNEST);
            top -= height;
            blocks.push((tone, top, height));
        }
        if day.open == 0 {
            blocks.push((Tone::Clean, 100.0 - THINNEST, THINNEST));
        }
        let Day { opened, closed, open_by_severity: BySeverity { high, medium, low }, .. } = day;
        let title = format!(
            "{}: {high} high, {medium} medium and {low} low were open; {opened} opened, {closed} closed",
            date(day)
        );
        Bar { x, title, blocks }
    }
}

fn toned<T>(BySeverity { high, medium, low }: BySeverity<T>) -> [(Tone, T); 3] {
    [(Tone::High, high), (Tone::Medium, medium), (Tone::Low, low)]
}

fn date(day: &Day) -> String {
    day.date.format("%b %-d").to_string()
}
