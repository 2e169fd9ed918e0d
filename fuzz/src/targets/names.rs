//! Addresses, their patterns, and attribute paths: whatever is read must survive being stored as text.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use driftd::drift::model::path::{AttributePath, Step};
use driftd::graph::address::{Address, InstanceKey, ModulePath};
use driftd::graph::pattern::AddressPattern;

pub fn address(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    // Any text can be a `for_each` key.
    let keyed = Address { key: Some(InstanceKey::Name(text.into())), ..Address::of_no_type() };
    assert_round_trip(&keyed);
    if let Ok(module) = text.parse::<ModulePath>() {
        assert_round_trip(&module);
    }
    let pattern = text.parse::<AddressPattern>();
    if let Ok(pattern) = &pattern {
        assert_round_trip(pattern);
        pattern.matches(&keyed);
    }
    if let Ok(address) = text.parse::<Address>() {
        assert_round_trip(&address);
        assert!(pattern.unwrap().matches(&address), "a hold on {text:?} would not cover it");
    }
}

pub fn path(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    if let Ok(path) = text.parse::<AttributePath>() {
        assert_round_trip(&path);
    }
    // Any text can be a map's key.
    assert_round_trip(&AttributePath(text.split('|').map(|key| Step::Key(key.into())).collect()));
}

pub fn assert_round_trip<T: FromStr + Display + Debug + PartialEq>(value: &T) {
    assert_eq!(value.to_string().parse::<T>().ok().as_ref(), Some(value), "written as {value}");
}
