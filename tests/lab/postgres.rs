//! A real PostgreSQL server on loopback, which asks for a password.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User, chown};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Process, clean_command, cli_configuration, free_port, run, tool_from};

/// A file with its bytes, or a folder.
type Entry = (PathBuf, Option<Vec<u8>>);

pub struct Postgres {
    server: Option<Process>,
    port: u16,
    databases: AtomicU32,
    /// The server refuses to run as root, so root lends it this account.
    owner: Option<User>,
    folder: TempDir,
}

impl Postgres {
    pub const USER: &str = "driftd";
    pub const PASSWORD: &str = "postgres-password";

    pub fn start() -> Postgres {
        // Copying a new cluster takes a tenth of the time that making one does.
        static NEW_CLUSTER: OnceLock<Vec<Entry>> = OnceLock::new();
        let mut postgres = Postgres::without_data();
        for (path, bytes) in NEW_CLUSTER.get_or_init(|| Postgres::without_data().initdb()) {
            postgres.create(path, bytes.as_deref());
        }
        postgres.resume();
        postgres
    }

    fn without_data() -> Postgres {
        let folder = TempDir::new().unwrap();
        let owner =
            Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().expect("a user nobody"));
        let postgres =
            Postgres { server: None, port: free_port(), databases: AtomicU32::new(0), owner, folder };
        postgres.hand_over(postgres.folder.path());
        postgres
    }

    fn initdb(&self) -> Vec<Entry> {
        assert!(
            self.command("initdb").arg("--version").output().is_ok(),
            "cannot run initdb; under root, the user nobody must be able to read .tools"
        );
        self.create(Path::new("password"), Some(Postgres::PASSWORD.as_bytes()));
        let mut initdb = self.command("initdb");
        initdb.args(["--pgdata=data", "--pwfile=password", "--auth=scram-sha-256"]);
        initdb.args(["--username", Postgres::USER, "--encoding=UTF8", "--no-locale", "--no-sync"]);
        run(&mut initdb).succeeds();

        let mut entries = Vec::new();
        for entry in WalkDir::new(self.folder.path().join("data")) {
            let path = entry.unwrap().into_path();
            let bytes = path.is_file().then(|| fs::read(&path).unwrap());
            entries.push((path.strip_prefix(&self.folder).unwrap().to_owned(), bytes));
        }
        entries
    }

    fn create(&self, relative: &Path, bytes: Option<&[u8]>) {
        let path = self.folder.path().join(relative);
        match bytes {
            Some(bytes) => fs::write(&path, bytes).unwrap(),
            None => fs::DirBuilder::new().mode(0o700).create(&path).unwrap(),
        }
        self.hand_over(&path);
    }

    fn hand_over(&self, path: &Path) {
        if let Some(owner) = &self.owner {
            chown(path, Some(owner.uid), Some(owner.gid)).unwrap();
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The environment that offers the PostgreSQL provider, and points it here.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", Postgres::USER.to_owned()),
            ("PGPASSWORD", Postgres::PASSWORD.to_owned()),
            ("PGSSLMODE", "disable".to_owned()),
            ("TF_CLI_CONFIG_FILE", cli_configuration("servers").display().to_string()),
        ]
    }

    /// Creates an empty database, and returns its URL.
    pub fn fresh_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.query(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// Runs SQL, and returns the rows: one a line, with `|` between columns.
    #[track_caller]
    pub fn query(&self, url: &str, sql: &str) -> String {
        let mut psql = self.command("psql");
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--dbname",
            url,
            "--command",
            sql,
        ]);
        run(&mut psql).succeeds().stdout.trim_end().to_owned()
    }

    pub fn dump(&self, url: &str) -> String {
        run(self.command("pg_dump").args(["--no-owner", "--dbname", url])).succeeds().stdout
    }

    pub fn restore(&self, url: &str, dump: &str) {
        fs::write(self.folder.path().join("dump.sql"), dump).unwrap();
        let options = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=dump.sql", "--dbname", url];
        run(self.command("psql").args(options)).succeeds();
    }

    /// The `backend` block that keeps a root's state in the database at `url`.
    pub fn backend(url: &str) -> String {
        format!("terraform {{\n  backend \"pg\" {{ conn_str = {url:?} }}\n}}\n")
    }

    /// Ends every session and stops the server. The data stays.
    pub fn stop(&mut self) {
        self.end(Signal::SIGINT);
    }

    /// Starts a stopped server, on the same port.
    pub fn resume(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string()]);
        command.args(["--unix_socket_directories=", "--fsync=off", "--max_connections=200"]);
        let mut server = Process::spawn(&mut command);
        let status = self.folder.path().join("data/postmaster.pid");
        server.wait_until("PostgreSQL to accept connections", || {
            fs::read_to_string(&status).is_ok_and(|text| text.trim_end().ends_with("ready"))
        });
        self.server = Some(server);
    }

    pub fn url(&self, database: &str) -> String {
        let (user, password, port) = (Postgres::USER, Postgres::PASSWORD, self.port);
        format!("postgres://{user}:{password}@127.0.0.1:{port}/{database}?sslmode=disable")
    }

    /// By a signal that it can handle: a killed server leaves its shared memory behind.
    fn end(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take()
            && server.is_running()
        {
            server.signal(signal);
            server.wait();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = clean_command(tool_from("postgres", program));
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.end(Signal::SIGQUIT);
    }
}
