//! An installed provider, checked against the lock file. The checksum is remembered for as long as no
//! file's path, size, inode, modification time or change time differs.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{Context, SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Unavailable;
use super::cache::{Cache, Digest, digest_of};
use crate::engine::hcl::LockedProvider;

/// Timestamps are coarse: a file that changed this recently could change again and keep them.
const SETTLE_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Package {
    pub address: String,
    pub version: String,
    pub executable: PathBuf,
    pub checksum: String,
    /// Of all its files.
    pub bytes: u64,
    pub fingerprint: Digest,
    folder: PathBuf,
}

/// A package's files by relative path, in the order that the checksum takes them.
struct Listing(Vec<(String, Metadata)>);

impl Package {
    pub fn verified(locked: &LockedProvider, data_dir: &Path, cache: &Cache) -> Result<Package, Unavailable> {
        let provider = locked.source.clone();
        let link = data_dir.join("providers").join(&provider).join(&locked.version).join(platform());
        let not_installed = || Unavailable::NotInstalled { provider: provider.clone(), folder: link.clone() };
        let folder = link.canonicalize().map_err(|_| not_installed())?;
        let listing = Listing::of(&folder)?;
        let executable = folder.join(listing.executable(&provider).ok_or_else(not_installed)?);
        let fingerprint = listing.fingerprint(&folder);

        let remembered = || String::from_utf8(cache.get("checksum", &fingerprint)?.to_vec()).ok();
        let mut turn = None;
        let known = remembered().or_else(|| {
            turn = Some(cache.checksumming.lock());
            remembered()
        });
        let worth_remembering = known.is_none() && listing.is_settled();
        let checksum = match known {
            Some(checksum) => checksum,
            None => listing.checksum(&folder).map_err(Unavailable::io("read", &folder))?,
        };
        let (address, version) = (provider.clone(), locked.version.clone());
        let bytes = listing.0.iter().map(|(_, file)| file.len()).sum();
        let package = Package { address, version, executable, checksum, bytes, fingerprint, folder };
        package.check_unchanged()?;
        if worth_remembering {
            cache.put("checksum", &fingerprint, package.checksum.as_bytes())?;
        }
        if !locked.hashes.contains(&package.checksum) {
            return Err(Unavailable::Unverified { provider });
        }
        Ok(package)
    }

    pub fn check_unchanged(&self) -> Result<(), Unavailable> {
        if Listing::of(&self.folder)?.fingerprint(&self.folder) == self.fingerprint {
            return Ok(());
        }
        let problem = "changed on disk after it was verified".to_owned();
        Err(Unavailable::Provider { provider: self.address.clone(), problem })
    }
}

impl Listing {
    fn of(folder: &Path) -> Result<Listing, Unavailable> {
        let list = || {
            let mut files = Vec::new();
            for entry in walkdir::WalkDir::new(folder) {
                let entry = entry?;
                if !entry.file_type().is_dir() {
                    let name = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
                    files.push((name.to_string_lossy().into_owned(), entry.path().metadata()?));
                }
            }
            files.sort_by(|(left, _), (right, _)| left.cmp(right));
            Ok(Listing(files))
        };
        list().map_err(Unavailable::io("read", folder))
    }

    /// The engines take the first file named `terraform-provider-TYPE`, alone or before `_` or `.`.
    fn executable(&self, address: &str) -> Option<&String> {
        let stem = format!("terraform-provider-{}", address.rsplit('/').next()?);
        self.0.iter().map(|(name, _)| name).filter(|name| !name.contains('/')).find(|name| {
            name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        })
    }

    fn fingerprint(&self, folder: &Path) -> Digest {
        let describe = |(name, file): &(String, Metadata)| {
            let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
            format!("{:?} {:?} {times:?}", folder.join(name), [file.size(), file.dev(), file.ino()])
        };
        digest_of(self.0.iter().map(describe).collect::<Vec<_>>().iter().map(String::as_bytes))
    }

    fn is_settled(&self) -> bool {
        let changed = |file: &Metadata| UNIX_EPOCH + Duration::from_secs(file.ctime().unsigned_abs());
        self.0.iter().all(|(_, file)| changed(file) + SETTLE_TIME < SystemTime::now())
    }

    /// The `h1:` scheme: SHA-256 of what `sha256sum` would print for the files.
    fn checksum(&self, folder: &Path) -> io::Result<String> {
        let mut summary = Context::new(&SHA256);
        let mut buffer = vec![0; 256 * 1024];
        for (name, _) in &self.0 {
            let mut file = File::open(folder.join(name))?;
            let mut content = Context::new(&SHA256);
            while let length @ 1.. = file.read(&mut buffer)? {
                content.update(&buffer[..length]);
            }
            summary.update(format!("{}  {name}\n", hex::encode(content.finish())).as_bytes());
        }
        Ok(format!("h1:{}", BASE64_STANDARD.encode(summary.finish())))
    }
}

/// This machine, in Go's words.
fn platform() -> String {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{architecture}")
}
