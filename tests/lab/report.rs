//! Reads the JSON of `driftd scan` and `driftd findings`.

use serde_json::Value;

use super::Output;

pub struct Report {
    pub output: Output,
    pub json: Value,
}

impl Report {
    #[track_caller]
    pub fn of(output: Output) -> Report {
        Report { json: output.json(), output }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Report {
        assert_eq!(self.output.code, Some(code), "{}", self.output);
        self
    }

    /// The findings, less their times.
    pub fn timeless(&self) -> Vec<Value> {
        let mut findings: Vec<Value> = self.findings().into_iter().cloned().collect();
        for finding in &mut findings {
            finding.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_seen"));
        }
        findings
    }

    /// Exit 0, every stack clean, and no finding of any kind.
    #[track_caller]
    pub fn finds_nothing(self) -> Report {
        let stacks = self.json["stacks"].as_array().unwrap();
        assert!(
            !stacks.is_empty() && stacks.iter().all(|stack| stack["status"] == "clean"),
            "{}",
            self.output
        );
        self.exits(0).lists(&[])
    }

    /// Asserts that the findings are exactly these pairs of address and kind, in any order.
    #[track_caller]
    pub fn lists(self, expected: &[(&str, &str)]) -> Report {
        let mut expected = expected.to_vec();
        expected.sort_unstable();
        assert_eq!(self.verdicts(), expected, "{}", self.output);
        self
    }

    /// Address and kind of each finding, sorted.
    pub fn verdicts(&self) -> Vec<(&str, &str)> {
        let mut pairs: Vec<_> = (self.findings().into_iter())
            .map(|finding| (finding["address"].as_str().unwrap(), finding["kind"].as_str().unwrap()))
            .collect();
        pairs.sort_unstable();
        pairs
    }

    /// The only stack.
    #[track_caller]
    pub fn stack(&self) -> &Value {
        match self.json["stacks"].as_array().map(Vec::as_slice) {
            Some([only]) => only,
            _ => panic!("not one stack: {}", self.output),
        }
    }

    #[track_caller]
    pub fn stack_named(&self, name: &str) -> &Value {
        let found = self.json["stacks"].as_array().unwrap().iter().find(|stack| stack["name"] == name);
        found.unwrap_or_else(|| panic!("no stack {name}: {}", self.output))
    }

    pub fn findings(&self) -> Vec<&Value> {
        let holders = self.json["stacks"].as_array().map_or(std::slice::from_ref(&self.json), Vec::as_slice);
        holders.iter().flat_map(|holder| holder["findings"].as_array().unwrap()).collect()
    }

    pub fn find(&self, address: &str, kind: &str) -> Option<&Value> {
        self.findings().into_iter().find(|finding| finding["address"] == address && finding["kind"] == kind)
    }

    #[track_caller]
    pub fn finding(&self, address: &str, kind: &str) -> &Value {
        self.find(address, kind).unwrap_or_else(|| panic!("no {kind} on {address}: {}", self.output))
    }

    #[track_caller]
    pub fn id(&self, address: &str, kind: &str) -> String {
        self.finding(address, kind)["id"].as_str().unwrap().to_owned()
    }

    /// Asserts what was done about an `out_of_band` finding, and returns the reason given.
    #[track_caller]
    pub fn action(&self, address: &str, status: &str) -> String {
        let action = &self.finding(address, "out_of_band")["action"];
        assert_eq!(action["status"], status, "on {address}: {}", self.output);
        action["reason"].as_str().unwrap_or_default().to_owned()
    }
}
