//! `[server]`

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use super::{raw, seconds};

#[derive(Clone, Debug)]
pub struct ServerConfig {
    pub listen: SocketAddr,
    /// The names by which it may be reached, besides `localhost`. In lower case, with no port.
    pub hosts: Vec<String>,
    /// Other sites whose pages may call it, as `https://app.example.com`.
    pub origins: Vec<String>,
    /// How long calls under way may go on after SIGTERM.
    pub drain: Duration,
}

impl ServerConfig {
    pub(super) fn resolve(raw: raw::Server) -> Result<Self, String> {
        let host = |written: &String| {
            let url = url::Url::parse(&format!("http://{written}")).ok().filter(|url| url.path() == "/");
            let host = url.and_then(|url| url.host_str().map(str::to_owned)).filter(|host| !host.contains('*'));
            host.ok_or_else(|| {
                format!("[server] `hosts` has `{written}`, which must be a name such as skills.example.com")
            })
        };
        let origin = |written: &String| {
            let origin = url::Url::parse(written).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
            let fault = || format!("[server] `origins` has `{written}`, which must be such as https://app.example.com");
            origin.map(|origin| origin.ascii_serialization()).ok_or_else(fault)
        };
        Ok(Self {
            listen: parse_listen(&raw.listen).map_err(|fault| format!("[server] `listen` {fault}"))?,
            hosts: raw.hosts.iter().map(host).collect::<Result<_, _>>()?,
            origins: raw.origins.iter().map(origin).collect::<Result<_, _>>()?,
            drain: seconds(raw.drain_seconds).ok_or("[server] `drain_seconds` must be above 0")?,
        })
    }
}

/// A port alone is on loopback.
pub fn parse_listen(written: &str) -> Result<SocketAddr, String> {
    let whole = if written.parse::<u16>().is_ok() {
        format!("127.0.0.1:{written}")
    } else {
        written.replacen("localhost:", "127.0.0.1:", 1)
    };
    let address = whole.to_socket_addrs().ok().and_then(|mut found| found.next());
    address.ok_or_else(|| format!("is `{written}`, and must be an address and a port, such as 127.0.0.1:8600"))
}
