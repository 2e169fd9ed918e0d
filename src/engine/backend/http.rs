//! The `http` backend, whose protocol shows a lock only to someone who tries to take it.

use super::LockStatus;
use super::settings::Settings;

pub fn lock_status(settings: &Settings) -> LockStatus {
    match settings.text("lock_address", &["TF_HTTP_LOCK_ADDRESS"]) {
        Some(_) => LockStatus::Unseen {
            why: "the http backend's protocol cannot show a lock without taking it".to_owned(),
        },
        None => LockStatus::Unsupported,
    }
}
