//! Runs a turn or a call for someone at this process's terminal, if there is one: live output,
//! confirmations, and Ctrl-C.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::confirm::{Echo, Person, person_is_present};
use super::screen::Screen;
use super::{Line, PLAIN, Stream, first_run, print_error, print_notice, print_warning};
use crate::app::{Chat, Error, Runtime};
use crate::config::{ENDPOINT_ADVICE, Environment};
use crate::protocol::text::count;
use crate::protocol::{CallContext, CallRequest, Envelope, Mode, Stop, Turn};

const FRAME: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Session {
    pub runtime: Runtime,
    /// Named in the records.
    pub caller: &'static str,
    /// `--yes`
    pub writes_confirmed: bool,
    /// Ends whatever is running, as Ctrl-C does.
    pub stop: CancellationToken,
}

impl Session {
    /// Downloads the model `alias` if it needs that and the person agrees. Returns whether it can now reply.
    pub async fn settle_model(&self, alias: &str) -> Result<bool, Error> {
        let screen = Arc::new(Mutex::new(Screen::new(false)));
        let context = self.context(&screen);
        let settled = context.cancel.run_until_cancelled(first_run::settle(&self.runtime, alias));
        attend(&screen, &context, settled).await.unwrap_or_else(|| {
            print_notice("\nCancelled. Whatever was downloaded is kept for next time.");
            Ok(false)
        })
    }

    /// `print_answer` is false when the caller prints the turn as data instead.
    pub async fn ask(&self, chat: &mut Chat, request: &str, print_answer: bool) -> Result<Turn, Error> {
        if !self.settle_model(chat.model_alias()).await? {
            return Err(Error::Invalid(format!("there is no model to ask yet.\n\n{ENDPOINT_ADVICE}")));
        }
        let live =
            print_answer && Stream::Out.is_terminal() && Stream::Err.is_terminal() && !Environment::is_dumb_terminal();
        let screen = Arc::new(Mutex::new(Screen::new(live)));
        let context = self.context(&screen);
        let turn = attend(&screen, &context, chat.ask(request, &context, |event| screen.lock().show(event))).await?;
        if print_answer && !live {
            Stream::Out.print(Line::all(PLAIN, &turn.answer));
        }
        let limits = self.runtime.config().limits;
        match turn.stop {
            Stop::Answered | Stop::Selected => {}
            Stop::Cancelled => print_notice("Cancelled."),
            Stop::Length => print_warning("the answer is incomplete: the model reached its limit of tokens"),
            Stop::StepLimit => print_error(format!(
                "no answer after {}; `max_steps` under [agent] is the limit",
                count(limits.max_steps.get(), "step")
            )),
            Stop::ReselectionLimit => {
                print_error(format!(
                    "no answer: the model still wanted `{}` at its limit of {}",
                    turn.selection.chosen.last().map_or("a skill", String::as_str),
                    count(limits.max_reselections, "re-selection")
                ));
            }
            Stop::Failed => print_error(turn.error.as_deref().unwrap_or_default()),
        }
        Ok(turn)
    }

    /// Typing a skill's name is the confirmation for a `write`.
    pub async fn run(&self, request: CallRequest, mode: Mode) -> Envelope {
        let request = CallRequest { background: Some(false), ..request };
        let screen = Arc::new(Mutex::new(Screen::new(false)));
        let mut context = CallContext { mode, ..self.context(&screen).allow_writes() };
        context.rights.runs_drafts = true;
        attend(&screen, &context, self.runtime.call(request, &context)).await
    }

    /// Background calls are waited for, unless the person loses patience.
    pub async fn close(&self) {
        let mut closed = std::pin::pin!(self.runtime.shut_down());
        if tokio::time::timeout(FRAME * 10, &mut closed).await.is_err() {
            print_notice(format!(
                "Waiting for {} in the background. Ctrl-C cancels.",
                count(self.runtime.calls_under_way(), "call")
            ));
            let screen = Arc::new(Mutex::new(Screen::new(false)));
            attend(&screen, &CallContext { cancel: self.stop.clone(), ..CallContext::new(self.caller) }, closed).await;
        }
    }

    fn context(&self, screen: &Arc<Mutex<Screen>>) -> CallContext {
        let mut context = CallContext { cancel: self.stop.child_token(), ..CallContext::new(self.caller) };
        context.rights.writes_confirmed = self.writes_confirmed;
        match person_is_present() {
            true => context.confirm_with(Arc::new(Person {
                runtime: self.runtime.clone(),
                screen: screen.clone(),
                attention: Default::default(),
            })),
            false => context,
        }
    }
}

/// Ctrl-C cancels `work` but does not drop it, so that it ends in order and is recorded.
async fn attend<T>(screen: &Mutex<Screen>, context: &CallContext, work: impl Future<Output = T>) -> T {
    let live = screen.lock().is_live();
    // Keys typed ahead would land among the rows that are being redrawn.
    let _quiet = live.then(|| Echo::set(false));
    let mut frames = tokio::time::interval(FRAME);
    let (mut work, mut interrupt) = (std::pin::pin!(work), std::pin::pin!(tokio::signal::ctrl_c()));
    let result = loop {
        tokio::select! {
            biased;
            _ = &mut interrupt, if !context.cancel.is_cancelled() => context.cancel.cancel(),
            result = &mut work => break result,
            _ = frames.tick(), if live => screen.lock().tick(),
        }
    };
    screen.lock().finish();
    result
}
