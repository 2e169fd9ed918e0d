//! A file's hashes, as providers and the engines' functions write them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};

/// MD5, SHA-1, SHA-256 and SHA-512, each in hex and in base64. Only a regular file has any.
pub fn digests_of(path: &Path) -> io::Result<Vec<String>> {
    if !path.metadata()?.is_file() {
        return Ok(Vec::new());
    }
    let (mut md5, mut shas) = (Md5::new(), [&SHA1_FOR_LEGACY_USE_ONLY, &SHA256, &SHA512].map(Context::new));
    let mut file = BufReader::new(File::open(path)?);
    while let bytes @ [_, ..] = file.fill_buf()? {
        md5.update(bytes);
        shas.iter_mut().for_each(|sha| sha.update(bytes));
        let length = bytes.len();
        file.consume(length);
    }
    let all = shas.map(|sha| sha.finish().as_ref().to_vec()).into_iter().chain([md5.finalize().to_vec()]);
    Ok(all.flat_map(|digest| [hex::encode(&digest), STANDARD.encode(&digest)]).collect())
}
