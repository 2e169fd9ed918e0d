//! What the database knows, as the pages, the API and `driftd status` show it. Nothing here runs an engine.

pub mod browse;
pub mod overview;
pub mod status;
pub mod trend;
pub mod unmanaged;
