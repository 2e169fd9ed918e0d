//! Reports in Markdown, for a pull request or a job summary.
//!
//! Whatever came from the cloud, the code or the configuration is set as code, where it cannot become
//! markup, a link or a mention. A document fits in a GitHub comment: the least urgent parts give way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::outline::{self, LONGEST_LINE, Section};
use crate::drift::model::answers::PullRequestLink;
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::report::{Report, StackReport};
use crate::text::{count, shorten};

/// In bytes. Together they stay under GitHub's 65,536 characters.
const ROOM_FOR_STACKS: usize = 15_000;
const ROOM_FOR_FINDINGS: usize = 45_000;
const LONGEST_REMARK: usize = 600;
const REMARKS_SHOWN: usize = 5;

/// A stack's heading with what is said under it, and its findings.
type Part<'a> = (String, Vec<&'a Finding>);

pub fn of_report(report: &Report) -> String {
    let mut stacks: Vec<&StackReport> = report.stacks.iter().collect();
    stacks.sort_by_key(|stack| {
        Reverse((stack.status, stack.findings.iter().filter_map(|finding| finding.severity).max()))
    });
    let tally = stacks.chunk_by(|one, other| one.status == other.status);
    let tally: Vec<String> = tally.map(|alike| format!("{} {}", alike.len(), alike[0].status)).collect();
    let title = match stacks.len() {
        0 => "No stack was scanned".to_owned(),
        scanned => format!("Scanned {}: {}", count(scanned, "stack"), tally.join(", ")),
    };
    document(&title, stacks.into_iter().map(|stack| (head(stack), stack.findings.iter().collect())).collect())
}

/// `findings` is in order, the worst first.
pub fn of_findings(findings: &[Finding]) -> String {
    let mut stacks: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        stacks.entry(&finding.stack).or_default().push(finding);
    }
    let mut parts: Vec<Part<'_>> =
        stacks.into_iter().map(|(name, own)| (format!("\n### {}\n", code(name)), own)).collect();
    parts.sort_by_cached_key(|(_, own)| own[0].rank());
    match findings.len() {
        0 => document("No open findings", parts),
        open => document(&count(open, "open finding"), parts),
    }
}

/// `parts` is in order, the worst first.
fn document(title: &str, mut parts: Vec<Part<'_>>) -> String {
    let (all_stacks, all_findings) = (parts.len(), parts.iter().map(|(_, own)| own.len()).sum::<usize>());
    parts.truncate(how_many_fit(parts.iter().map(|(head, _)| head.len()), ROOM_FOR_STACKS));

    // Chosen across stacks, so that one stack's undeployed code cannot crowd out another's drift.
    let mut chosen: Vec<(usize, &Finding)> = (parts.iter().enumerate())
        .flat_map(|(part, (_, own))| own.iter().map(move |finding| (part, *finding)))
        .collect();
    chosen.sort_by_key(|(_, finding)| (Section::of(finding), Reverse(finding.severity)));
    let sizes = chosen.iter().map(|(_, finding)| entry(finding).len() + heading(Section::of(finding)).len());
    chosen.truncate(how_many_fit(sizes, ROOM_FOR_FINDINGS));

    let mut text = format!("## {title}\n");
    for (part, (head, _)) in parts.iter().enumerate() {
        text += head;
        let own = chosen.iter().filter(|(of, _)| *of == part).map(|(_, finding)| *finding);
        for (section, findings) in outline::sections(own) {
            text += &heading(section);
            text.extend(findings.into_iter().map(entry));
        }
    }
    let left_out = [(all_stacks - parts.len(), "stack"), (all_findings - chosen.len(), "finding")];
    let left_out: Vec<String> = left_out
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(*number, noun))
        .collect();
    if !left_out.is_empty() {
        text +=
            &format!("\n**Left out for length: {}.** `--format json` has them.\n", left_out.join(" and "));
    }
    text
}

/// Always one, if there is any: each is cut to a bounded length.
pub fn how_many_fit(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    let totals = sizes.scan(0, |used, size| {
        *used += size;
        Some(*used)
    });
    totals.enumerate().take_while(|(position, used)| *position == 0 || *used <= room).count()
}

fn head(stack: &StackReport) -> String {
    let unchecked = outline::unchecked(stack).into_iter().map(|(status, line)| format!("{status} {line}"));
    let notes = stack.notes.iter().map(|note| format!("note: {note}"));
    let remarks: Vec<String> = stack.error.iter().cloned().chain(unchecked).chain(notes).collect();
    let mut lines = vec![shorten(&outline::facts(stack).join(" · "), LONGEST_LINE)];
    lines.extend(remarks.iter().take(REMARKS_SHOWN).map(|remark| shorten(remark, LONGEST_REMARK)));
    lines.extend(
        (remarks.len() > REMARKS_SHOWN).then(|| format!("and {} more", remarks.len() - REMARKS_SHOWN)),
    );
    format!("\n### {}: {}\n\n{}", code(&stack.name), stack.status, block(&lines, ""))
}

fn heading(section: Section) -> String {
    format!("\n#### {}\n\n", section.title())
}

fn entry(finding: &Finding) -> String {
    let (address, kind) = (code(&finding.address.to_string()), outline::kind_of(finding));
    if finding.kind == Kind::Ignored {
        return format!("- {address} · {kind} · {}\n", code(&finding.places_and_reason()));
    }
    let line = match finding.severity {
        Some(severity) => format!("**{severity}** {address} · {kind} · {}", code(&finding.id)),
        None => format!("{address} · {kind}"),
    };
    let link = outline::console_link(finding).map(|url| format!(" · [console]({url})")).unwrap_or_default();
    let pull_request = finding.pull_request.as_ref().and_then(PullRequestLink::link);
    let pull_request = pull_request.map(|url| format!(" · [pull request]({url})")).unwrap_or_default();
    let mut lines = [outline::details(finding), outline::provenance(finding)].concat();
    lines.extend(outline::answers(finding));
    format!("- {line}{link}{pull_request}\n{}", block(&lines, "  "))
}

pub fn code(text: &str) -> String {
    let text = shorten(text, LONGEST_LINE);
    let ticks = "`".repeat(longest_run_of_ticks(&text) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// Each of `lines` is one line.
pub(super) fn block(lines: &[String], indent: &str) -> String {
    let Some(longest) = lines.iter().map(|line| longest_run_of_ticks(line)).max() else {
        return String::new();
    };
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: String = lines.iter().map(|line| format!("{indent}{line}\n")).collect();
    format!("{indent}{fence}text\n{lines}{indent}{fence}\n")
}

fn longest_run_of_ticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;
    use crate::drift::model::report::Status;

    fn finding(stack: &str, name: &str, kind: &str, severity: Option<&str>, real: &str) -> Finding {
        let finding = json!({
            "id": "3fa2c1", "stack": stack, "address": format!("aws_vpc.{name}"), "subgraph": "net",
            "kind": kind, "severity": severity, "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": "tags.Owner", "state": "a", "real": real, "code": "c" }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        serde_json::from_value(finding).unwrap()
    }

    fn stack(name: &str, status: Status, findings: Vec<Finding>) -> StackReport {
        StackReport { status, findings, ..StackReport::begun(name, DateTime::UNIX_EPOCH) }
    }

    #[test]
    fn the_worst_stack_comes_first_and_drift_stands_apart_from_undeployed_code() {
        let findings = vec![
            finding("prod", "a", "out_of_band", Some("low"), "b"),
            finding("prod", "b", "code_change", None, "a"),
        ];
        let broken = StackReport { error: Some("no\nstate".into()), ..stack("a`b", Status::Error, vec![]) };
        let report = Report::new(vec![stack("prod", Status::Drifted, findings), broken]);
        insta::assert_snapshot!(of_report(&report), @r#"
        ## Scanned 2 stacks: 1 error, 1 drifted

        ### `` a`b ``: error

        ```text
        0 resources in 0 subgraphs
        no\nstate
        ```

        ### `prod`: drifted

        ```text
        0 resources in 0 subgraphs
        ```

        #### Drift

        - **low** `aws_vpc.a` · out of band · `3fa2c1`
          ```text
          tags.Owner: "a" → "b"
          ```

        #### Not deployed yet

        - `aws_vpc.b` · code change
          ```text
          tags.Owner: "a" → "c"
          ```
        "#);
    }

    #[test]
    fn a_huge_report_fits_in_a_comment_and_keeps_the_drift() {
        let undeployed =
            (0..5000).map(|number| finding("big", &format!("n{number}"), "code_change", None, ""));
        let mut stacks = vec![
            stack("big", Status::Error, undeployed.collect()),
            stack("small", Status::Drifted, vec![finding("small", "open", "out_of_band", Some("high"), "b")]),
        ];
        stacks.extend((0..1000).map(|number| stack(&format!("quiet{number}"), Status::Clean, vec![])));
        let text = of_report(&Report::new(stacks));
        assert!(text.len() < 65_536, "{}", text.len());
        assert!(text.contains("**high** `aws_vpc.open`"));
        let left_out = (1002 - text.matches("\n### ").count(), 5001 - text.matches("\n- ").count());
        assert!(text.contains(&format!("length: {} stacks and {} findings.", left_out.0, left_out.1)));
    }

    #[test]
    fn changed_lines_stay_inside_their_fence_and_an_ignored_finding_takes_one_line() {
        let edited = finding("prod", "a", "out_of_band", Some("high"), "a\n```\n@everyone");
        let edited = Finding { exposes: true, ..edited };
        let ignored = finding("prod", "b", "ignored", None, "b");
        let ignored = Finding { reason: Some("it belongs to an autoscaler".into()), ..ignored };
        insta::assert_snapshot!(of_findings(&[edited, ignored]), @r"
        ## 2 open findings

        ### `prod`

        #### Drift

        - **high** `aws_vpc.a` · out of band · exposes · `3fa2c1`
          ````text
          tags.Owner: 2 lines added
                1 │ a
            +   2 │ ```
            +   3 │ @everyone
          ````

        #### Not drift

        - `aws_vpc.b` · ignored · `tags.Owner: it belongs to an autoscaler`
        ");
    }

    #[test]
    fn a_scan_of_nothing_is_not_called_clean() {
        assert_eq!(of_report(&Report::new(vec![])), "## No stack was scanned\n");
    }
}
