//! What the person who clicked is told. Nobody else sees it.

use serde_json::Value;

use super::buttons::{self, Click, Wish};
use super::rich_text::{
    ROOM_FOR_BLOCKS, bold, bullets, code, fitted, links, message, paragraph, rich_text, size,
};
use crate::text::shorten;

pub struct Reply {
    title: String,
    blocks: Vec<Value>,
}

/// A checked plan, in words.
pub struct PlanText<'a> {
    pub title: String,
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
    pub patch: Option<&'a str>,
}

impl Reply {
    pub fn saying(title: &str) -> Reply {
        Reply::with_details(title, &[], None)
    }

    /// `link` is an address with its label. What is too long is cut.
    pub fn with_details(title: &str, details: &[String], link: Option<(&str, &str)>) -> Reply {
        let title = shorten(title, 1_000);
        let details = fitted(&bullets(details.iter().map(|detail| shorten(detail, 3_000))), 6_000);
        let parts = [paragraph(&fitted(&title, 2_000)), paragraph(&details), links(link.as_slice())];
        Reply { title, blocks: vec![rich_text(parts)] }
    }

    /// The plan with the buttons that apply and discard it. None unless all of it fits, with nothing cut.
    pub fn plan(channel: &str, id: &str, plan: &PlanText<'_>) -> Option<Reply> {
        // A line that this cuts is too long for a message anyway.
        let visible = |line: &str| shorten(line, ROOM_FOR_BLOCKS);
        let warnings = plan.warnings.iter().map(|warning| format!("Warning: {}", visible(warning)));
        let patch = plan.patch.unwrap_or_default().split_terminator('\n');
        let patch = patch.map(|line| Vec::from_iter(line.split('\t').map(visible)).join("\t"));
        let text = rich_text([
            bold(&visible(&plan.title)),
            paragraph(&bullets(plan.effects.iter().map(|effect| visible(effect)))),
            bold(&bullets(warnings)),
            code(&Vec::from_iter(patch).join("\n")),
        ]);
        let blocks = vec![text, buttons::of_plan(channel, id)];
        (size(&blocks) <= ROOM_FOR_BLOCKS).then(|| Reply { title: visible(&plan.title), blocks })
    }

    /// It takes the place of a plan, and never that of an alert.
    pub(super) fn to(&self, click: &Click) -> Value {
        let mut payload = message(&self.title, self.blocks.clone());
        payload["response_type"] = "ephemeral".into();
        payload["replace_original"] = (!matches!(click.wish, Wish::Answer(..))).into();
        payload
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_shown_whole_or_not_at_all() {
        let shown = |effect: &str, patch: &str| {
            let (effects, warnings) = (vec![effect.to_owned()], vec!["mind".to_owned()]);
            let plan = PlanText { title: "Revert".into(), effects, warnings, patch: Some(patch) };
            Reply::plan("team", "p1", &plan).map(|reply| Value::from(reply.blocks).to_string())
        };
        let long = "x".repeat(5_000);
        assert_eq!(shown(&long, &long).unwrap().matches(&long).count(), 2);
        for (effect, patch) in [
            (long.repeat(3), String::new()),
            ("a".into(), "+ a\n".repeat(3_000)),
            ("<@".repeat(900), String::new()),
        ] {
            assert_eq!(shown(&effect, &patch), None);
        }
        let odd = shown("a\n• change nothing <!here>", "+ a\u{202e}b\n").unwrap();
        assert!(odd.contains(r"a\\n•") && odd.contains(r"\\u{202e}") && !odd.contains("<!"), "{odd}");
    }
}
