//! Encryption at rest: AES-256-GCM for each body, bound to its state and its row.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::StoreError;

const SEALED: &str = "sealed:";

/// Without a key it stores bodies as they are.
pub struct Cipher {
    current: Option<Key>,
    previous: Vec<Key>,
}

struct Key {
    /// What the bodies that it sealed start with.
    mark: String,
    key: RandomizedNonceKey,
}

impl Cipher {
    pub fn new(current: Option<&SecretString>, previous: &[SecretString]) -> Result<Cipher, StoreError> {
        Ok(Cipher {
            current: current.map(Key::new).transpose()?,
            previous: previous.iter().map(Key::new).collect::<Result<_, _>>()?,
        })
    }

    /// A `LIKE` pattern for the bodies that are stored as [`Cipher::seal`] would store them, and
    /// whether they are those that match it.
    pub(crate) fn up_to_date(&self) -> (String, bool) {
        (format!("{}%", self.current.as_ref().map_or(SEALED, |key| &key.mark)), self.current.is_some())
    }

    pub(crate) fn seal(&self, stack: &str, row: &str, body: &str) -> Result<String, StoreError> {
        let Some(Key { mark, key }) = &self.current else { return Ok(body.to_owned()) };
        let mut bytes = body.as_bytes().to_vec();
        let nonce =
            key.seal_in_place_append_tag(place(stack, row), &mut bytes).map_err(|_| StoreError::Cipher)?;
        bytes.extend_from_slice(nonce.as_ref());
        Ok(format!("{mark}{}", STANDARD.encode(bytes)))
    }

    pub(crate) fn open(&self, stack: &str, row: &str, stored: String) -> Result<String, StoreError> {
        if !stored.starts_with(SEALED) {
            return Ok(stored);
        }
        let mut keys = self.current.iter().chain(&self.previous);
        let (key, encoded) = keys
            .find_map(|Key { mark, key }| Some((key, stored.strip_prefix(mark)?)))
            .ok_or_else(|| StoreError::UnknownStateKey(stack.to_owned()))?;
        let open = || {
            let mut bytes = STANDARD.decode(encoded).ok()?;
            let (sealed, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let length = key.open_in_place(nonce, place(stack, row), sealed).ok()?.len();
            bytes.truncate(length);
            String::from_utf8(bytes).ok()
        };
        open().ok_or_else(|| StoreError::Damaged(format!("{row} of {stack} does not decrypt")))
    }
}

impl Key {
    fn new(secret: &SecretString) -> Result<Key, StoreError> {
        let derive =
            |purpose: &str| Sha256::new_with_prefix(purpose).chain_update(secret.expose_secret()).finalize();
        Ok(Key {
            mark: format!("{SEALED}{}:", hex::encode(&derive("driftd state key name\n")[..4])),
            key: RandomizedNonceKey::new(&AES_256_GCM, &derive("driftd state key\n"))
                .map_err(|_| StoreError::Cipher)?,
        })
    }
}

fn place(stack: &str, row: &str) -> Aad<String> {
    Aad::from(format!("{stack}\n{row}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_opens_only_with_its_key_and_in_its_own_row() {
        let cipher = |key: &str, previous: &[SecretString]| Cipher::new(Some(&key.into()), previous).unwrap();
        let sealed = cipher("old", &[]).seal("s", "t.a", "hunter2").unwrap();
        assert_eq!(cipher("new", &["old".into()]).open("s", "t.a", sealed.clone()).unwrap(), "hunter2");
        assert!(matches!(
            cipher("new", &[]).open("s", "t.a", sealed.clone()),
            Err(StoreError::UnknownStateKey(_))
        ));
        assert!(matches!(cipher("old", &[]).open("s", "t.b", sealed), Err(StoreError::Damaged(_))));
    }
}
