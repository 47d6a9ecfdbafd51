//! The command line: a file for each subcommand, and the exit codes.

mod approve;
mod ask;
mod backup;
#[cfg(feature = "console")]
mod chat;
mod check;
mod eval;
mod feedback;
mod init;
mod keys;
mod list;
mod log;
mod new;
mod pull;
mod route;
mod run;
mod schedule;
#[cfg(feature = "server")]
mod serve;
mod show;
mod stats;
mod suggest;
mod switch;
mod versions;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::{Error, Runtime, locate_config};
use crate::config::Paths;
use crate::protocol::{ErrorCode, SkillStatus};
use crate::terminal::{self, Line, Session, Stream, print_error, print_notice};

/// Above every limit on what is read from stdin, so that those give the error.
const MAX_STDIN_BYTES: u64 = 32 << 20;

#[derive(Parser)]
#[command(name = "skilldeck", version, about = "Chat with a model that calls your SKILL.md skills")]
struct Cli {
    /// The project's config [default: ./config.toml, or your own project outside any other]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    agent: ask::AgentArgs,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Open the console (the default)
    #[cfg(feature = "console")]
    Chat(ask::AgentArgs),
    /// Ask one question and print the answer
    Ask(ask::Args),
    /// Call one skill with no model, and print the envelope
    Run(run::Args),
    /// Rank the skills for a request, with no chat model
    Route(route::Args),
    /// Score how well skills are chosen, and fail on a regression
    Eval(eval::Args),
    /// Tell how the last turn chose its skills
    Why(feedback::WhyArgs),
    /// Say which skill the last turn needed, as an eval case that the router learns
    Wrong(feedback::WrongArgs),
    /// Have a model draft a skill's examples or description, and score the draft
    Suggest(suggest::Args),
    /// List the skills
    List,
    /// Show one skill and its versions
    Show(show::Args),
    /// Browse the record of calls
    Log(log::Args),
    /// Find what is wrong with the skills, without running them
    Check(check::Args),
    /// Scaffold a skill
    New(new::Args),
    /// Put skills back in service
    Enable(switch::Args),
    /// Take skills out of service
    Disable(switch::Args),
    /// Stop offering skills to models, and leave them callable
    Deprecate(switch::Args),
    #[command(flatten)]
    Versions(versions::Command),
    /// Serve the web console and the REST API, and run queued calls and schedules
    #[cfg(feature = "server")]
    Serve(serve::Args),
    /// Print the admin token
    #[cfg(feature = "server")]
    Token,
    /// Make, list and revoke keys for the API
    #[command(subcommand, alias = "keys")]
    Key(keys::Command),
    /// Let keys call a `write` skill, or ask to call a `dangerous` one
    Allow(keys::AllowArgs),
    /// Approve a dangerous call or a draft, or list those that wait
    Approve(approve::ApproveArgs),
    /// Deny a dangerous call, or discard a draft
    Deny(approve::DenyArgs),
    /// Cancel a call that is queued or running
    Cancel(approve::CancelArgs),
    /// Call skills at set times
    #[command(subcommand, alias = "schedules")]
    Schedule(schedule::Command),
    /// Show how the skills are doing, and what models have cost
    Stats(stats::Args),
    /// Show who changed what
    Audit(keys::AuditArgs),
    /// Copy the database to a file, safely while it is in use
    Backup(backup::Args),
    /// Start a project with the starter skills
    Init(init::Args),
    /// Download the embedded model ahead of its first use, and print its file
    Pull(pull::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Whether the call, check or turn that a command is about went well.
type Outcome = Result<bool, Error>;

/// What most subcommands work with.
struct Project {
    runtime: Runtime,
    json: bool,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let threads = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let outcome = threads
        .map_err(|error| Error::Invalid(format!("cannot start: {error}")))
        .and_then(|threads| threads.block_on(dispatch(cli)));
    ExitCode::from(match outcome {
        Ok(succeeded) => u8::from(!succeeded || terminal::output_was_lost()),
        Err(error) => {
            print_error(&error);
            match error {
                Error::Config(_) | Error::Invalid(_) => 2,
                Error::Refused(refusal) if refusal.code == ErrorCode::InvalidRequest => 2,
                _ => 1,
            }
        }
    })
}

async fn dispatch(cli: Cli) -> Outcome {
    let Cli { config, json, agent, command } = cli;
    let open = async || Project::open(config.clone(), json).await;
    match command {
        #[cfg(feature = "console")]
        None => chat::run(agent, open().await?).await,
        #[cfg(feature = "console")]
        Some(Command::Chat(args)) => chat::run(args.or(agent), open().await?).await,
        #[cfg(not(feature = "console"))]
        None => Err(Error::Invalid("this build has no console; see --help".into())),
        Some(Command::Ask(args)) => ask::run(args, agent, open().await?).await,
        Some(_) if agent != ask::AgentArgs::default() => {
            Err(Error::Invalid("only --config and --json may stand before this subcommand".into()))
        }
        Some(Command::Run(args)) => run::run(args, open().await?).await,
        Some(Command::Route(args)) => route::run(args, open().await?).await,
        Some(Command::Eval(args)) => eval::run(args, open().await?).await,
        Some(Command::Why(args)) => feedback::why(args, open().await?).await,
        Some(Command::Wrong(args)) => feedback::wrong(args, open().await?).await,
        Some(Command::Suggest(args)) => suggest::run(args, open().await?).await,
        Some(Command::List) => list::run(open().await?).await,
        Some(Command::Show(args)) => show::run(args, open().await?).await,
        Some(Command::Log(args)) => log::run(args, open().await?).await,
        Some(Command::Check(args)) => check::run(args, open().await?).await,
        Some(Command::New(args)) => new::run(args, open().await?).await,
        Some(Command::Enable(args)) => switch::run(args, SkillStatus::Active, open().await?).await,
        Some(Command::Disable(args)) => switch::run(args, SkillStatus::Disabled, open().await?).await,
        Some(Command::Deprecate(args)) => switch::run(args, SkillStatus::Deprecated, open().await?).await,
        Some(Command::Versions(command)) => versions::run(command, open().await?).await,
        #[cfg(feature = "server")]
        Some(Command::Serve(args)) => serve::run(args, open().await?).await,
        #[cfg(feature = "server")]
        Some(Command::Token) => serve::token(&open().await?),
        Some(Command::Key(command)) => keys::run(command, open().await?).await,
        Some(Command::Allow(args)) => keys::allow(args, open().await?).await,
        Some(Command::Approve(args)) => approve::approve(args, open().await?).await,
        Some(Command::Deny(args)) => approve::deny(args, open().await?).await,
        Some(Command::Cancel(args)) => approve::cancel(args, open().await?).await,
        Some(Command::Schedule(command)) => schedule::run(command, open().await?).await,
        Some(Command::Stats(args)) => stats::run(args, open().await?).await,
        Some(Command::Audit(args)) => keys::audit(args, open().await?).await,
        Some(Command::Backup(args)) => backup::run(args, open().await?).await,
        Some(Command::Init(args)) => init::run(args, config, json).await,
        Some(Command::Pull(args)) => pull::run(args, open().await?).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skilldeck", &mut script);
            Stream::Out.print(Line::all(terminal::PLAIN, &String::from_utf8_lossy(&script)));
            Ok(true)
        }
    }
}

impl Project {
    async fn open(config: Option<PathBuf>, json: bool) -> Result<Self, Error> {
        let file = match config.or_else(Paths::find_project) {
            Some(file) => file,
            None => {
                let file = locate_config()?;
                print_notice(format!(
                    "There is no config.toml here, so this uses {}. `skilldeck init` starts a project.",
                    file.display()
                ));
                file
            }
        };
        Ok(Self {
            runtime: Runtime::builder().config_file(file).on_progress(terminal::progress::reporter()).build().await?,
            json,
        })
    }

    /// As JSON if that was asked for, and otherwise laid out for reading.
    fn print<T: Serialize>(&self, data: &T, lay_out: impl FnOnce(&T) -> Vec<Line>) -> Outcome {
        match self.json {
            true => Stream::Out.print_json(data),
            false => Stream::Out.print(lay_out(data)),
        }
        Ok(true)
    }

    /// For a change, where a person needs only to be told that it was made.
    fn tell(&self, data: &impl Serialize, notice: impl ToString) -> Outcome {
        print_notice(notice);
        self.print(data, |_| Vec::new())
    }

    /// For a command that runs once: being told to terminate cancels it in order, as Ctrl-C does.
    fn session(&self, writes_confirmed: bool) -> Session {
        let stop = CancellationToken::new();
        for mut told in [SignalKind::terminate(), SignalKind::hangup()].into_iter().filter_map(|kind| signal(kind).ok())
        {
            let stop = stop.clone();
            tokio::spawn(async move { told.recv().await.inspect(|()| stop.cancel()) });
        }
        Session { runtime: self.runtime.clone(), caller: "cli", writes_confirmed, stop }
    }
}

/// The words of a command line, or all of stdin in place of a lone `-`.
fn words_or_stdin(words: Vec<String>) -> Result<Vec<String>, Error> {
    if words != ["-"] {
        return Ok(words);
    }
    let text = std::io::read_to_string(std::io::stdin().take(MAX_STDIN_BYTES + 1));
    match text.map_err(|error| Error::Invalid(format!("cannot read stdin: {error}")))? {
        text if text.len() as u64 > MAX_STDIN_BYTES => {
            Err(Error::Invalid(format!("stdin is over the limit of {} MB", MAX_STDIN_BYTES >> 20)))
        }
        text => Ok(vec![text]),
    }
}
