//! `skilldeck log`

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Outcome, Project};
use crate::app::Log;
use crate::protocol::{ExecutionFilter, Status};
use crate::terminal::{Stream, report};

const STATUSES: [&str; 7] = ["success", "error", "timeout", "cancelled", "interrupted", "running", "awaiting_approval"];

#[derive(clap::Args)]
pub struct Args {
    /// A skill, to list its calls; or an execution's id, or the end of it, to show all of its record
    #[arg(value_name = "SKILL|ID")]
    wanted: Option<String>,
    /// Only calls of this skill
    #[arg(long, conflicts_with = "wanted")]
    skill: Option<String>,
    /// Only calls that ended like this
    #[arg(long, value_parser = PossibleValuesParser::new(STATUSES).try_map(|status| status.parse::<Status>()))]
    status: Option<Status>,
    /// Only calls by this caller, such as key:support-bot
    #[arg(long)]
    caller: Option<String>,
    /// Only calls made for this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only calls made for this user
    #[arg(long)]
    user: Option<String>,
    /// Only calls in this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only calls from this time on, such as 2027-01-31T09:00+08:00
    #[arg(long, value_name = "TIME")]
    since: Option<jiff::Timestamp>,
    /// Only calls before this time
    #[arg(long, value_name = "TIME")]
    until: Option<jiff::Timestamp>,
    /// How many to list
    #[arg(long, short = 'n', default_value_t = ExecutionFilter::default().limit)]
    limit: u32,
    /// List conversations instead of calls
    #[arg(long, conflicts_with_all = ["wanted", "skill", "status"])]
    conversations: bool,
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    if args.conversations {
        match runtime.conversations(args.limit).await? {
            conversations if json => Stream::Out.print_json(&conversations),
            conversations => Stream::Out.print(report::conversations(&conversations)),
        }
        return Ok(true);
    }
    let Args { wanted, skill, status, caller, agent, user, conversation, since, until, limit, .. } = args;
    let filter = ExecutionFilter {
        skill,
        status,
        caller,
        agent,
        user,
        conversation,
        since,
        until,
        limit,
        outermost: !json,
        ..ExecutionFilter::default()
    };
    match runtime.look_up_log(wanted.as_deref(), filter).await? {
        Log::One(execution) if json => Stream::Out.print_json(&execution),
        Log::Many(executions) if json => Stream::Out.print_json(&executions),
        log => report::print_log(log),
    }
    Ok(true)
}
