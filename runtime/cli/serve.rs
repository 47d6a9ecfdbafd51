//! `skilldeck serve` and `skilldeck token`

use std::net::{Ipv4Addr, SocketAddr};

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Outcome, Project};
use crate::app::actor::AdminToken;
use crate::app::{Error, Runtime};
use crate::config::{Paths, parse_listen};
use crate::protocol::text::count;
use crate::server::Server;
use crate::terminal::{ACCENT, BOLD, DIM, Line, PLAIN, Stream, print_notice, print_warning, report};

#[derive(clap::Args)]
pub struct Args {
    /// An address and a port, or a port alone [default: `listen` under [server], or 127.0.0.1:8600]
    #[arg(long, value_name = "ADDRESS", value_parser = |written: &str| parse_listen(written).map_err(|fault| format!("it {fault}")))]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let token = runtime.admin_token()?;
    let server = Server::bind(runtime.clone(), args.listen.unwrap_or(runtime.config().server.listen))?;
    let (stop, abort) = (CancellationToken::new(), CancellationToken::new());
    let listen = |kind| signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    allow_many_connections();
    announce(&runtime, server.address(), &token, json);

    let signals = async {
        for (next, told) in [
            (&stop, "Stopping, once the calls under way have ended. A second signal cancels them."),
            (&abort, "Cancelling."),
        ] {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            print_notice(told);
            next.cancel();
        }
        std::future::pending().await
    };
    let serving = server.run(stop.clone(), abort.clone(), |refreshed| Stream::Err.print(report::changes(refreshed)));
    tokio::select! { served = serving => served.map(|()| true), never = signals => never }
}

pub fn token(Project { runtime, json }: &Project) -> Outcome {
    match runtime.admin_token()?.secret {
        token if *json => Stream::Out.print_json(&json!({ "token": token })),
        token => Stream::Out.print([Line::new(PLAIN, token)]),
    }
    Ok(true)
}

/// The usual soft limit of 1,024 descriptors is less than the calls that may be waiting.
fn allow_many_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = current.map(|current| current.max(ENOUGH.min(maximum.unwrap_or(ENOUGH))));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
}

fn announce(runtime: &Runtime, address: SocketAddr, token: &AdminToken, json: bool) {
    let reached = if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address };
    // Output that is not a terminal is usually a log, which is no place for the token at every start.
    let shows_token = token.file.is_some() && (token.is_new || Stream::Out.is_terminal());
    let (url, fragment) =
        (format!("http://{reached}"), if shows_token { format!("#token={}", token.secret) } else { String::new() });
    let place =
        token.file.as_deref().map_or_else(|| "SKILLDECK_TOKEN".into(), |file| Paths::shown(file).display().to_string());
    let retention = runtime.config().retention_days;
    let kept = retention.map_or_else(
        || "for ever".into(),
        |days| format!("for {}, and statistics for ever", count(days.get().into(), "day")),
    );
    let row = |label: &str, style, text: String| Line::new(DIM, format!("{label:<12}")).and(style, text);
    match json {
        true => Stream::Out.print_json_line(
            &json!({"url": url, "console": format!("{url}/{fragment}"), "docs": format!("{url}/docs{fragment}"), "retention_days": retention}),
        ),
        false => Stream::Out.print([
            Line::new(BOLD, concat!("Skilldeck ", env!("CARGO_PKG_VERSION"))).and(
                DIM,
                format!(" · {} · {}", count(runtime.skills().len(), "skill"), runtime.config().paths.root.display()),
            ),
            row("Console", ACCENT, format!("{url}/{fragment}")),
            row("Swagger UI", ACCENT, format!("{url}/docs{fragment}")),
            row("Token", PLAIN, format!("in {place}; `skilldeck token` prints it")),
            row("Retention", PLAIN, format!("records are kept {kept}; see `retention_days` under [store]")),
        ]),
    }
    if !address.ip().is_loopback() {
        print_warning(format!(
            "{address} can be reached from other machines, and tokens travel in the clear unless a proxy adds TLS"
        ));
    }
    runtime.sandbox_gaps().into_iter().for_each(print_warning);
    Stream::Err.print(report::load_errors(runtime));
}
