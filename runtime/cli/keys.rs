//! `skilldeck key`, `skilldeck allow` and `skilldeck audit`

use std::num::NonZeroU32;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Outcome, Project};
use crate::app::actor::NewKey;
use crate::protocol::{KeyScope, SideEffect};
use crate::terminal::{Line, PLAIN, print_notice, report};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key, and print its token, which is shown only this once
    #[command(alias = "create")]
    Add {
        name: String,
        /// Each scope includes those before it
        #[arg(long, default_value = "execute", value_parser = PossibleValuesParser::new(["execute", "edit", "admin"]).try_map(|scope| scope.parse::<KeyScope>()))]
        scope: KeyScope,
        /// Let it reach only the skills of [agents.NAME]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Calls and chat turns a minute
        #[arg(long, value_name = "NUMBER")]
        rate_limit: Option<NonZeroU32>,
    },
    /// List the keys
    List,
    /// Revoke a key for good
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct AllowArgs {
    skill: String,
    /// The keys to add; `admin` is the admin token, and '*' is every key. With none, the list is shown
    keys: Vec<String>,
    /// Take these keys off the list instead
    #[arg(long, requires = "keys")]
    remove: bool,
}

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Only the changes to this skill
    skill: Option<String>,
    /// How many to list
    #[arg(long, short = 'n')]
    limit: Option<u32>,
}

pub async fn run(command: Command, project: Project) -> Outcome {
    let actor = project.runtime.as_local();
    match command {
        Command::Add { name, scope, agent, rate_limit } => {
            let issued = actor.add_key(NewKey { name, scope, agent, rate_limit }).await?;
            print_notice("Send this as `Authorization: Bearer TOKEN`. It is not shown again.");
            project.print(&issued, |issued| vec![Line::new(PLAIN, &issued.token)])
        }
        Command::List => project.print(&actor.keys().await?, |keys| report::access::keys(keys)),
        Command::Revoke { name } => project.tell(&actor.revoke_key(&name).await?, format!("{name} is revoked.")),
    }
}

pub async fn allow(AllowArgs { skill, keys, remove }: AllowArgs, project: Project) -> Outcome {
    let actor = project.runtime.as_local();
    let mut list = actor.allow_list(&skill).await?;
    if let Some(absent) = keys.iter().find(|key| remove && !list.keys.contains(key)) {
        return Err(crate::app::Error::NotFound(format!("`{absent}` is not on the allow-list of `{skill}`")));
    }
    if !keys.is_empty() {
        list.keys.retain(|key| !keys.contains(key));
        list.keys.extend(keys.into_iter().filter(|_| !remove));
        list = actor.set_allow_list(&skill, list.keys).await?;
    }
    print_notice(match list.side_effect {
        _ if list.keys.is_empty() => format!("No key is on the allow-list of {skill}."),
        SideEffect::Dangerous => format!("These keys may ask to call {skill}, and each call then awaits approval:"),
        _ => format!("These keys may call {skill}:"),
    });
    project.print(&list, |list| list.keys.iter().map(|key| Line::new(PLAIN, key)).collect())
}

pub async fn audit(args: AuditArgs, project: Project) -> Outcome {
    let entries = project.runtime.as_local().audit(args.skill, None, args.limit).await?.items;
    project.print(&entries, |entries| report::access::audit(entries))
}
