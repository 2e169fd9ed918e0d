//! Which folders and which workspaces an entry stands for.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::inputs::NonEmpty;
use crate::text::OneOrMany;

#[derive(Debug, Clone, Default)]
pub struct Discovery {
    /// None for every folder.
    include: Option<FolderGlobs>,
    exclude: FolderGlobs,
}

/// A glob takes in the folders that it matches, and all that is under them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "OneOrMany<NonEmpty>")]
pub(super) struct FolderGlobs(Vec<GlobMatcher>);

/// Names, globs, and either after `!` to leave them out.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "OneOrMany<NonEmpty>")]
pub struct Workspaces {
    wanted: Vec<String>,
    unwanted: Vec<String>,
}

impl Discovery {
    pub(super) fn new(include: Option<FolderGlobs>, exclude: Option<FolderGlobs>) -> Discovery {
        Discovery { include, exclude: exclude.unwrap_or_default() }
    }

    /// `folder` is relative to the entry's path.
    pub fn takes(&self, folder: &Path) -> bool {
        self.include.as_ref().is_none_or(|globs| globs.cover(folder)) && !self.exclude.cover(folder)
    }

    /// Whether `include` spells out a folder of this name, which discovery would otherwise pass over.
    pub fn asks_for(&self, name: &str) -> bool {
        let mut globs = self.include.iter().flat_map(|globs| &globs.0);
        globs.any(|glob| glob.glob().glob().split('/').any(|step| step == name))
    }
}

impl FolderGlobs {
    fn cover(&self, folder: &Path) -> bool {
        if folder.as_os_str().is_empty() {
            return self.0.iter().any(|glob| matches!(glob.glob().glob(), "." | "**"));
        }
        let mut folders = folder.ancestors().filter(|above| !above.as_os_str().is_empty());
        folders.any(|folder| self.0.iter().any(|glob| glob.is_match(folder)))
    }
}

impl TryFrom<OneOrMany<NonEmpty>> for FolderGlobs {
    type Error = String;

    fn try_from(OneOrMany(texts): OneOrMany<NonEmpty>) -> Result<FolderGlobs, String> {
        let compile = |NonEmpty(text): &NonEmpty| {
            let bare = text.trim().trim_start_matches("./").trim_matches('/');
            let bare = bare.strip_suffix("/**").unwrap_or(bare);
            let glob =
                GlobBuilder::new(if bare.is_empty() { "." } else { bare }).literal_separator(true).build();
            glob.map(|glob| glob.compile_matcher()).map_err(|error| {
                format!("{text:?} is not a glob ({}); write it like \"envs/*\"", error.kind())
            })
        };
        texts.iter().map(compile).collect::<Result<_, _>>().map(FolderGlobs)
    }
}

impl Workspaces {
    /// Whether the backend must be asked which there are.
    pub fn has_globs(&self) -> bool {
        self.wanted.iter().any(|pattern| is_glob(pattern))
    }

    pub fn takes(&self, name: &str) -> bool {
        let is_in =
            |patterns: &[String]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name));
        is_in(&self.wanted) && !is_in(&self.unwanted)
    }

    /// Those that are named, whether they exist or not, and those of `existing` that a glob matches.
    pub fn among(&self, existing: &[String]) -> Vec<String> {
        let named = self.wanted.iter().filter(|pattern| !is_glob(pattern));
        let chosen = named.chain(existing).filter(|name| self.takes(name));
        std::collections::BTreeSet::from_iter(chosen.cloned()).into_iter().collect()
    }
}

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

impl TryFrom<OneOrMany<NonEmpty>> for Workspaces {
    type Error = String;

    fn try_from(OneOrMany(texts): OneOrMany<NonEmpty>) -> Result<Workspaces, String> {
        let mut workspaces = Workspaces { wanted: Vec::new(), unwanted: Vec::new() };
        for text in texts.iter().map(|text| text.0.trim()) {
            if text.is_empty() || text.contains(|letter: char| letter.is_control() || "/[{".contains(letter))
            {
                return Err(format!("{text:?} is not a workspace; write a name, or a glob with * and ?"));
            }
            match text.strip_prefix('!') {
                Some(unwanted) => workspaces.unwanted.push(unwanted.to_owned()),
                None => workspaces.wanted.push(text.to_owned()),
            }
        }
        if workspaces.wanted.is_empty() {
            return Err("name at least one workspace, or write \"*\" for all".to_owned());
        }
        Ok(workspaces)
    }
}
