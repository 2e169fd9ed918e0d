//! What one list gave, waiting in a file until it may be recorded. Only masked values are written.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use chrono::{DateTime, Utc};
use tempfile::TempPath;

use crate::drift::model::unmanaged::Judged;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::unmanaged::BATCH;

pub(super) struct Spool {
    /// Just before the cloud was asked.
    pub began_at: DateTime<Utc>,
    /// Why there may be more.
    pub unchecked: Option<String>,
    /// It lacks only objects that deny being read, as it will each time, so it can be a baseline all the same.
    pub is_baseline_enough: bool,
    pub has_objects: bool,
    /// A list failed that could have shown one of its objects to be exposed.
    pub may_underrate: bool,
    /// Some object is unmanaged, and not hidden.
    pub has_unmanaged: bool,
    /// One of those may be new.
    pub has_news: bool,
    file: Option<TempPath>,
    /// If set, only the objects with these IDs count.
    only: Option<BTreeSet<String>>,
}

pub(super) struct SpoolWriter {
    spool: Spool,
    /// Or the first failure.
    out: std::io::Result<BufWriter<File>>,
}

impl SpoolWriter {
    pub fn new(context: &Context, began_at: DateTime<Utc>) -> Result<SpoolWriter, OpError> {
        let file = context.runner.scratch.private_file(".jsonl").map_err(OpError::of_files)?;
        let out = File::create(&file).map(BufWriter::new);
        Ok(SpoolWriter { spool: Spool { file: Some(file), ..Spool::empty(began_at, None) }, out })
    }

    pub fn push(&mut self, judged: &Judged) {
        self.spool.has_objects = true;
        self.spool.has_unmanaged |= judged.object().is_some_and(|object| !object.hidden);
        let write = |out: &mut BufWriter<File>| {
            serde_json::to_writer(&mut *out, judged)?;
            out.write_all(b"\n")
        };
        if let Ok(Err(error)) = self.out.as_mut().map(write) {
            self.out = Err(error);
        }
    }

    pub fn finish(self, unchecked: Option<String>) -> Result<Spool, OpError> {
        self.out.and_then(|mut out| out.flush()).map_err(failed)?;
        Ok(Spool { unchecked, ..self.spool })
    }
}

impl Spool {
    pub fn empty(began_at: DateTime<Utc>, unchecked: Option<String>) -> Spool {
        Spool {
            began_at,
            unchecked,
            is_baseline_enough: false,
            has_objects: false,
            may_underrate: false,
            has_unmanaged: false,
            has_news: false,
            file: None,
            only: None,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.unchecked.is_none()
    }

    /// The objects of this list as a second listing judged them.
    pub fn confirmed_by(self, second: Option<Spool>) -> Result<Spool, OpError> {
        let Some(second) = second else {
            let why = "a state was written meanwhile, and it could not be listed again";
            return Ok(Spool::empty(self.began_at, Some(why.to_owned())));
        };
        let mut ids = BTreeSet::new();
        for batch in self.batches()? {
            ids.extend(batch?.iter().map(|judged| judged.id().to_owned()));
        }
        let is_baseline_enough = [&self, &second].iter().all(|it| it.is_complete() || it.is_baseline_enough);
        let unchecked = self.unchecked.or(second.unchecked);
        Ok(Spool { began_at: self.began_at, unchecked, is_baseline_enough, only: Some(ids), ..second })
    }

    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Vec<Judged>, OpError>>, OpError> {
        let file = self.file.as_ref().map(File::open).transpose().map_err(failed)?;
        let lines = file.into_iter().flat_map(|file| BufReader::new(file).lines());
        let mut objects = lines.map(|line| Ok(serde_json::from_str::<Judged>(&line?)?)).filter(|read| {
            self.only.as_ref().zip(read.as_ref().ok()).is_none_or(|(only, judged)| only.contains(judged.id()))
        });
        Ok(std::iter::from_fn(move || {
            let batch: std::io::Result<Vec<Judged>> = objects.by_ref().take(BATCH).collect();
            Some(batch.map_err(failed)).filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
        }))
    }
}

fn failed(error: std::io::Error) -> OpError {
    OpError::Failed(format!("cannot keep a list in the temporary folder: {error}"))
}
