//! What all the differences of one resource share. It is worked out for the first that needs it, so that a
//! set with thousands of new elements costs no more for each than a set with one.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::evaluated::Unfinished;
use crate::drift::compare::Delta;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::KeyPaths;
use crate::drift::revert::removal::EarlierForms;
use crate::text::Memo;

/// As [`Delta::site`].
type Site = [AttributePath; 2];

#[derive(Default)]
pub(super) struct Shared<'a> {
    pub rewritten: OnceCell<Vec<Delta>>,
    pub rewritten_attributes: OnceCell<BTreeSet<String>>,
    pub exchanged_fields: Memo<Site, Vec<AttributePath>>,
    pub set_by_code: Memo<Site, KeyPaths>,
    pub unfinished: Memo<Site, Unfinished>,
    /// By the pattern's text.
    pub arguments: Memo<String, Vec<AttributePath>>,
    pub ignored_causes: Memo<AttributePath, Option<AttributePath>>,
    pub owners: Memo<AttributePath, Option<String>>,
    /// By the attribute.
    pub left_to_siblings: Memo<String, bool>,
    pub holding_secrets: Memo<AttributePath, bool>,
    /// Also by whether the difference is an element.
    pub earlier_forms: Memo<(Former, Site, bool), Option<EarlierForms<'a>>>,
}

/// An earlier form of the resource.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Former {
    State,
    Baseline,
}
