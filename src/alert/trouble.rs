//! What a notice of driftd's own is about. Each is sent once, until it is resolved.

pub enum Trouble<'a> {
    Failing,
    Overdue,
    /// A scan shows no sign of progress.
    Stuck,
    StaleLock,
    /// An interrupted apply seems to hold the backend's lock.
    LockLeft,
    /// The apply with this token was interrupted, and the lock cannot be seen.
    LockMayBeLeft(i64),
    /// The finding with this ID keeps coming back.
    Contested(&'a str),
    RescuedState,
    ApplyCutShort,
    /// The run with this ID has not uploaded its state.
    UnstoredRun(&'a str),
    KeptUpload(i64),
    /// The forge refuses driftd, or none is configured.
    PullRequests,
}

impl Trouble<'_> {
    /// `owner` is a stack or a hosted state. Keys are stored and name incidents, so these words never change.
    pub fn key(&self, owner: &str) -> String {
        match self {
            Trouble::Failing => format!("{owner}/failing"),
            Trouble::Overdue => format!("{owner}/overdue"),
            Trouble::Stuck => format!("{owner}/stuck"),
            Trouble::StaleLock => format!("{owner}/stale lock"),
            Trouble::LockLeft => format!("{owner}/lock left behind"),
            Trouble::LockMayBeLeft(token) => format!("{owner}/lock left behind {token}"),
            Trouble::Contested(id) => format!("{owner}/contested {id}"),
            Trouble::RescuedState => format!("{owner}/rescued state"),
            Trouble::ApplyCutShort => format!("{owner}/apply cut short"),
            Trouble::UnstoredRun(id) => format!("{owner}/unstored {id}"),
            Trouble::KeptUpload(id) => format!("{owner}/upload {id}"),
            Trouble::PullRequests => format!("{owner}/pull requests"),
        }
    }
}
