//! Reading a root's state without its lock, and seeing that an apply cannot lose it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use sha2::{Digest, Sha256};

use super::Root;
use super::link_tree::LinkTree;
use crate::engine::backend::Backend;
use crate::engine::binary::dialect_of;
use crate::engine::hcl::Dialect;
use crate::engine::names::{DATA_FOLDER, LOCK_FILE};
use crate::engine::process::options::arguments;
use crate::engine::{EngineError, read_text};
use crate::graph::state::{State, StateError};

/// The engine rewrites a local state in place, so a reader can catch it half written.
const TORN_READ_RETRIES: usize = 3;

/// Tells whether a state is still the same, byte for byte. It is not keyed, so it must not be stored.
#[derive(Clone, Default, PartialEq)]
pub struct TextDigest([u8; 32]);

impl TextDigest {
    pub fn of(text: &str) -> TextDigest {
        TextDigest(Sha256::digest(text).into())
    }

    fn of_file(file: File) -> std::io::Result<TextDigest> {
        let (mut reader, mut digest) = (BufReader::new(file), Sha256::new());
        loop {
            let piece = reader.fill_buf()?;
            if piece.is_empty() {
                return Ok(TextDigest(digest.finalize().into()));
            }
            digest.update(piece);
            let length = piece.len();
            reader.consume(length);
        }
    }
}

impl Root {
    /// None if its text is as it was. A second copy of a large state would be a third of a scan's memory, so a
    /// file is not even held as text to tell that.
    pub async fn read_state_if_new(&mut self, known: &TextDigest) -> Result<Option<State>, EngineError> {
        let on_disk =
            self.backend.local_state_file().map(|file| File::open(file).and_then(TextDigest::of_file));
        if matches!(on_disk, Some(Ok(digest)) if digest == *known) {
            return Ok(None);
        }
        self.read_state_with(|text| {
            if TextDigest::of(text) == *known { Ok(None) } else { State::parse(text).map(Some) }
        })
        .await
    }

    pub async fn read_state(&mut self) -> Result<State, EngineError> {
        self.read_state_with(State::parse).await
    }

    /// `parse` is given the state's text, and must fail as [`State::parse`] does.
    pub async fn read_state_with<T>(
        &mut self,
        parse: impl Fn(&str) -> Result<T, StateError>,
    ) -> Result<T, EngineError> {
        self.check_state().await?;
        let missing = self.no_state(self.backend.kind());
        for retries_left in (0..=TORN_READ_RETRIES).rev() {
            let Some(file) = self.backend.local_state_file() else { break };
            let text = read_text(file)?;
            match parse(&text) {
                Err(StateError::Malformed { .. }) if retries_left > 0 => {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                Err(StateError::Malformed { .. }) if text.trim().is_empty() => return Err(missing),
                Err(StateError::Encrypted) => break,
                outcome => return Ok(outcome?),
            }
        }
        let pulled = self.read_by_fast_path(arguments(["state", "pull"]), &Default::default()).await?;
        if pulled.stdout.trim().is_empty() { Err(missing) } else { Ok(parse(&pulled.stdout)?) }
    }

    /// For a plan that is to be applied. An engine that cannot create `errored.tfstate` says that it has,
    /// and the state is lost. So the engine works in a mirror of a read-only folder.
    pub fn work_where_it_can_write(&mut self) -> Result<(), EngineError> {
        let folder = self.working_folder();
        let is_marked_read_only = folder.metadata().is_ok_and(|folder| folder.permissions().readonly());
        if !is_marked_read_only && access(folder, AccessFlags::W_OK).is_ok() {
            return Ok(());
        }
        let scratch = &self.runner.scratch;
        let failed = || EngineError::io("write to", scratch.path());
        let tree = LinkTree::mirroring(folder, &folder.join(LOCK_FILE), scratch).map_err(failed())?;
        symlink(folder.join(DATA_FOLDER), tree.folder.join(DATA_FOLDER)).map_err(failed())?;
        self.link_tree = Some(tree);
        Ok(())
    }
}

/// Searches the text, since this runs before the state is read properly.
pub(super) fn dialect_of_local_state(backend: &Backend) -> Option<Dialect> {
    let text = read_text(backend.local_state_file()?).ok()?;
    dialect_of(text.split("provider[\\\"").skip(1))
}
