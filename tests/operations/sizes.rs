//! More findings than one transaction takes.

use crate::lab::Slack;
use crate::lab::site::{PORT, Site, object, slack_channel};

#[test]
fn findings_that_are_stored_in_slices_all_open_and_close_and_drift_among_them_is_announced_once() {
    let (site, slack) = (Site::drifted(&["port"]), Slack::start());
    site.configure(&slack_channel(&slack));
    site.merge(&[object("port"), "resource \"terraform_data\" \"new\" { count = 1100 }\n".to_owned()]);
    let id = site.found(PORT);
    assert_eq!(site.findings().findings().len(), 1101);

    site.merge(&[object("port")]);
    assert_eq!(site.scan(&[]).exits(2).lists(&[(PORT, "out_of_band")]).id(PORT, "out_of_band"), id);
    assert_eq!(site.transactions("prod", "drift_opened").len(), 1);
    assert_eq!(slack.messages().len(), 1);
}
