//! The providers' part of a log that was written with `TF_LOG=json`, cut into reads.
//!
//! The plugin library logs the start and the end of each read, with the type but not the address. The
//! engine passes a provider's lines on late, so their place among its own tells nothing. But with one
//! read at a time, the n-th read of a type is of the n-th object of that type that the engine started on.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::drift::plan::absence::{Level, Remark};

/// Of the remarks that cannot be given to one read, so many are held against each.
const MOST_SHARED: usize = 20;

#[derive(Default)]
pub struct Log {
    /// By the request's ID.
    reads: BTreeMap<String, Read>,
    /// The IDs of the reads that have not ended.
    open: Vec<String>,
    /// Trouble that was logged outside any read, with the logger's name.
    stray: Vec<(String, Remark)>,
}

struct Read {
    resource_type: String,
    /// The provider's own time, and then the place in the log.
    order: (String, usize),
    remarks: Vec<Remark>,
}

impl Log {
    pub fn parse(text: &str) -> Log {
        let mut log = Log::default();
        // The engine's own lines are most of the log, and have no module.
        for line in text.lines().filter(|line| line.contains("\"@module\"")) {
            if let Ok(entry) = serde_json::from_str::<Value>(line) {
                log.take(&entry);
            }
        }
        log
    }

    /// The remarks of each of the `count` reads of a type. If the log does not show just so many, as with
    /// a provider on an older library, each gets all the trouble that could be its own.
    pub fn remarks_of_reads(&self, resource_type: &str, count: usize) -> Vec<Vec<Remark>> {
        let mut reads: Vec<&Read> =
            self.reads.values().filter(|read| read.resource_type == resource_type).collect();
        if reads.len() == count {
            reads.sort_by_key(|read| &read.order);
            return reads.into_iter().map(|read| read.remarks.clone()).collect();
        }
        let in_reads = reads.iter().flat_map(|read| &read.remarks).filter(|remark| remark.is_trouble());
        let stray = self.stray.iter().filter(|(logger, _)| serves(logger, resource_type));
        let shared = in_reads.chain(stray.map(|(_, remark)| remark)).take(MOST_SHARED);
        vec![shared.cloned().collect(); count]
    }

    fn take(&mut self, entry: &Value) {
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        let (logger, request) = (text("@module"), text("tf_req_id"));
        if request.is_empty() {
            if logger.starts_with("provider.") && logger != "provider.stdio" {
                self.take_unlabelled(logger, remark(entry));
            }
        } else if text("tf_rpc") == "ReadResource" {
            match text("@message") {
                "Received request" if logger == "sdk.proto" => {
                    let order = (text("timestamp").to_owned(), self.reads.len());
                    let resource_type = text("tf_resource_type").to_owned();
                    self.reads.insert(request.to_owned(), Read { resource_type, order, remarks: Vec::new() });
                    self.open.push(request.to_owned());
                }
                "Served request" if logger == "sdk.proto" => self.open.retain(|open| open != request),
                // The library only repeats the diagnostics, and names attributes.
                _ if logger.starts_with("sdk.") => {}
                _ => self.add(request, remark(entry)),
            }
        }
    }

    /// A line from Go's plain logger belongs to the read that its provider is in.
    fn take_unlabelled(&mut self, logger: &str, remark: Remark) {
        let is_own = |request: &&String| {
            self.reads.get(*request).is_some_and(|read| serves(logger, &read.resource_type))
        };
        let mut requests: Vec<String> = self.open.iter().filter(is_own).cloned().collect();
        if requests.is_empty() {
            // A provider need not be named after its types.
            requests.clone_from(&self.open);
        }
        match &requests[..] {
            [only] => self.add(only, remark),
            // Another read's answer must not lift this one's trouble.
            _ if !remark.is_trouble() => {}
            [] => self.stray.push((logger.to_owned(), remark)),
            several => several.iter().for_each(|request| self.add(request, remark.clone())),
        }
    }

    fn add(&mut self, request: &str, remark: Remark) {
        if let Some(read) = self.reads.get_mut(request) {
            read.remarks.push(remark);
        }
    }
}

/// Whether a logger such as `provider.terraform-provider-vault_v5.9.0` is that of a type's provider.
fn serves(logger: &str, resource_type: &str) -> bool {
    let prefix = resource_type.split('_').next().unwrap_or_default();
    logger.contains(&format!("provider-{prefix}"))
}

fn remark(entry: &Value) -> Remark {
    let level = match entry["@level"].as_str() {
        Some("error") => Level::Error,
        Some("warn") => Level::Warning,
        _ => Level::Detail,
    };
    // As AWS's library and the plugin SDK name it.
    let status = ["http.status_code", "tf_http_res_status_code"]
        .iter()
        .find_map(|field| u16::try_from(entry[field].as_u64()?).ok());
    let mut fields = vec!["@message", "error", "err"];
    if status == Some(400) {
        fields.extend(["http.response.body", "tf_http_res_body"]);
    }
    let parts: Vec<&str> = fields.iter().filter_map(|field| entry[field].as_str()).collect();
    Remark { level, text: parts.join(": "), status }
}
