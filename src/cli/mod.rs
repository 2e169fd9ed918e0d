//! Arguments, wiring and output. Results go to stdout; logs, progress and questions go to stderr.

mod answers;
mod arguments;
mod cases;
mod check;
mod deploy;
mod findings;
mod gate;
mod graph;
mod hold;
mod init;
mod logging;
mod mute;
mod reference;
mod remote;
mod rules;
mod run;
mod scan;
mod setup;
mod state;
mod status;
mod summary;
mod unmanaged;

use std::process::ExitCode;

use clap::Parser;

use self::arguments::{Arguments, Command, Format};
use self::setup::Setup;

const ERROR: u8 = 1;

pub fn main() -> ExitCode {
    if let Some(code) = crate::engine::terragrunt::stand_in::run_if_asked() {
        return code;
    }
    if let Some(code) = crate::engine::cloud::helper::run_if_asked() {
        return code;
    }
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => {
            _ = usage.print();
            // clap's own code for a usage error is 2, which here means drift.
            return ExitCode::from(if usage.use_stderr() { ERROR } else { 0 });
        }
    };
    let log_format = arguments.common.log_format;
    let progress = logging::start(matches!(arguments.command, Command::Run(_)), log_format);
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        runtime.block_on(async {
            let setup = Setup::new(arguments.common, progress.clone())?;
            let outcome = dispatch(arguments.command, &setup).await;
            if matches!(outcome, Err(_) | Ok(ERROR)) {
                setup.name_full_folders();
            }
            setup.finish().await;
            outcome
        })
    });
    progress.finish_and_clear();
    ExitCode::from(outcome.unwrap_or_else(|error| {
        logging::last_words(&error, log_format);
        ERROR
    }))
}

async fn dispatch(command: Command, setup: &Setup) -> anyhow::Result<u8> {
    if setup.options.format == Format::Markdown && !command.prints_markdown() {
        anyhow::bail!("only `scan`, `findings` and `gate` print Markdown; use --format text or json");
    }
    if setup.options.server.is_some() && !command.works_remotely() {
        anyhow::bail!("this command runs only where the code is; drop --server, or unset DRIFTD_SERVER");
    }
    match command {
        Command::Scan(command) => command.run(setup).await,
        Command::Run(command) => command.run(setup).await,
        Command::Status(command) => command.run(setup).await,
        Command::Init(command) => command.run(setup).await,
        Command::Check(command) => command.run(setup).await,
        Command::Findings(command) => command.run(setup).await,
        Command::Unmanaged(command) => command.run(setup).await,
        Command::Revert(command) => command.run(setup).await,
        Command::Reject(command) => command.run(setup).await,
        Command::Accept(command) => command.run(setup).await,
        Command::Adopt(command) => command.run(setup).await,
        Command::Hold(command) => command.run(setup).await,
        Command::Mute(command) => command.run(setup).await,
        Command::Gate(command) => command.run(setup).await,
        Command::Graph(command) => command.run(setup).await,
        Command::Rules(command) => command.run(setup),
        Command::Plan(command) => command.run(setup).await,
        Command::Apply(command) => command.run(setup).await,
        Command::State(command) => command.run(setup).await,
        Command::Schema(command) => command.run(setup),
        Command::Completions(command) => command.run(setup),
        Command::Man(command) => command.run(setup),
    }
}
