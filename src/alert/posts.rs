//! The messages that a channel can still edit, and what a new alert changes in them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Alert, Event, Item, Topic};

/// Well past the time for which audit logs are asked.
const DIGESTS_KEPT_FOR: TimeDelta = TimeDelta::hours(2);

/// A message that its channel can still edit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub conversation: String,
    pub message: String,
    pub alert: Alert,
    /// The incidents that this message was the last to raise. It takes their makers' names and, unless it is
    /// a digest, their all-clears.
    pub open: BTreeSet<String>,
}

/// What a message is to say from now on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub conversation: String,
    pub message: String,
    pub alert: Alert,
    /// The all-clears in it, which are posted anew if the message cannot be edited.
    pub all_clears: Option<Alert>,
}

/// Writes an alert's all-clears and names into the posts that raised their incidents. Gives the edits that
/// show them, and the rest of the alert, which needs a new message since an edit notifies nobody.
pub fn revise_posts(posts: &mut Vec<Post>, alert: &Alert) -> (Vec<Edit>, Option<Alert>) {
    match alert.topic {
        Topic::Drift | Topic::Notice | Topic::Unmanaged => clear(posts, alert),
        Topic::Attribution => (attribute(posts, alert), None),
        Topic::Digest => {
            posts.retain(|post| alert.at - post.alert.at < DIGESTS_KEPT_FOR);
            (Vec::new(), Some(alert.clone()))
        }
        Topic::ProviderChange | Topic::Undeployed => (Vec::new(), Some(alert.clone())),
    }
}

/// Notes a new message, which takes its incidents over from the earlier ones.
pub fn add_post(posts: &mut Vec<Post>, conversation: String, message: String, alert: Alert) {
    if matches!(alert.topic, Topic::ProviderChange | Topic::Undeployed) {
        return;
    }
    let raised = alert.items.iter().filter(|item| item.event.is_open() && item.event != Event::Reminder);
    let open: BTreeSet<String> = raised.map(|item| item.incident.clone()).collect();
    for earlier in posts.iter_mut() {
        earlier.open.retain(|incident| !open.contains(incident));
    }
    posts.push(Post { conversation, message, alert, open });
    posts.retain(|post| !post.open.is_empty());
}

fn clear(posts: &mut Vec<Post>, alert: &Alert) -> (Vec<Edit>, Option<Alert>) {
    let with = |items: Vec<Item>, caveat| {
        let list_command = alert.list_command.clone();
        Alert { topic: alert.topic, stack: alert.stack.clone(), at: alert.at, caveat, items, list_command }
    };
    let closed = alert.items.iter().filter(|item| !item.event.is_open());
    let mut unplaced: BTreeMap<&String, &Item> = closed.map(|item| (&item.incident, item)).collect();
    let mut edits = Vec::new();
    for post in posts.iter_mut() {
        let mut all_clears = Vec::new();
        for item in &mut post.alert.items {
            if post.open.contains(&item.incident)
                && let Some(closed) = unplaced.remove(&item.incident)
            {
                post.open.remove(&item.incident);
                // What had changed stays on record. A revert tells of its own changes, which go the other way.
                let changes = if closed.changes.is_empty() { &item.changes } else { &closed.changes };
                *item = Item { changes: changes.clone(), ..closed.clone() };
                all_clears.push(closed.clone());
            }
        }
        if !all_clears.is_empty() {
            post.alert.caveat.take_if(|_| post.open.is_empty());
            post.alert.sort();
            edits.push(post.edit(Some(with(all_clears, None))));
        }
    }
    posts.retain(|post| !post.open.is_empty());
    let is_news = |item: &&Item| item.event.is_open() || unplaced.contains_key(&item.incident);
    let news: Vec<Item> = alert.items.iter().filter(is_news).cloned().collect();
    (edits, (!news.is_empty()).then(|| with(news, alert.caveat.clone())))
}

fn attribute(posts: &mut [Post], alert: &Alert) -> Vec<Edit> {
    let named: BTreeMap<&String, &Item> = alert.items.iter().map(|item| (&item.incident, item)).collect();
    let mut edits = Vec::new();
    for post in posts {
        let mut reads_otherwise = false;
        for item in post.alert.items.iter_mut().filter(|item| post.open.contains(&item.incident)) {
            if let Some(later) = named.get(&item.incident) {
                let before = item.provenance();
                item.attribute_as(later);
                reads_otherwise |= item.provenance() != before;
            }
        }
        edits.extend(reads_otherwise.then(|| post.edit(None)));
    }
    edits
}

impl Post {
    fn edit(&self, all_clears: Option<Alert>) -> Edit {
        let Post { conversation, message, alert, .. } = self.clone();
        Edit { conversation, message, alert, all_clears }
    }
}
