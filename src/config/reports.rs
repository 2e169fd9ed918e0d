//! `[reports]`: the folder that keeps each scan's report.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::spelling::{Size, Span};
use crate::text::Word;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportSettings {
    /// None for `reports` in the data directory.
    pub dir: Option<PathBuf>,
    /// Empty to write nothing.
    pub formats: Vec<Word<ReportFormat>>,
    pub retention: Span,
    /// Scans kept for each stack.
    pub max_per_stack: usize,
    /// For the reports of all stacks together.
    pub max_size: Size,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportFormat {
    Json,
    #[serde(alias = "md")]
    Markdown,
}

impl Default for ReportSettings {
    fn default() -> Self {
        ReportSettings {
            dir: None,
            formats: vec![Word(ReportFormat::Json)],
            retention: Span(Duration::from_secs(30 * 24 * 3600)),
            max_per_stack: 1000,
            max_size: Size(1 << 30),
        }
    }
}

impl ReportFormat {
    pub const ALL: [ReportFormat; 2] = [ReportFormat::Json, ReportFormat::Markdown];

    pub fn extension(self) -> &'static str {
        match self {
            ReportFormat::Json => "json",
            ReportFormat::Markdown => "md",
        }
    }
}
