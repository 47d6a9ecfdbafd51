//! The pooled connections of all HTTP skills.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, NoProxy, Proxy, Response};
use url::Url;

use super::address::host_of;
use super::private::{PublicOnly, Refused, is_private_host};
use super::request::Request;
use crate::config::Environment;
use crate::protocol::text::root_cause;
use crate::protocol::{CallError, ErrorCode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const THIS_MACHINE: &str = "localhost,127.0.0.0/8,::1";

pub struct Clients {
    /// For `http` and for `https`.
    proxies: [Option<Url>; 2],
    no_proxy: String,
    /// By whether the host must be public, so that no such request reuses a private connection; then by
    /// whether TLS is needed, since loading the system's certificates takes longer than a local call.
    built: [[OnceLock<reqwest::Result<Client>>; 2]; 2],
}

impl Clients {
    pub fn new(environment: &Environment) -> Self {
        let setting = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_lowercase()));
        let proxy = |name| {
            let written = setting(name).or_else(|| setting("ALL_PROXY"))?;
            Url::parse(written).ok().filter(Url::has_host).or_else(|| Url::parse(&format!("http://{written}")).ok())
        };
        let no_proxy = format!("{THIS_MACHINE},{}", setting("NO_PROXY").unwrap_or_default());
        Self { proxies: ["HTTP_PROXY", "HTTPS_PROXY"].map(proxy), no_proxy, built: Default::default() }
    }

    pub(super) async fn send(&self, request: &Request, must_be_public: bool) -> Result<Response, CallError> {
        let (url, host) = (&request.url, host_of(&request.url));
        let refused = || {
            let message = format!(
                "{host} is a loopback, private or link-local address, and the skill's author did not write it; `http.allow_private: [\"{host}\"]` allows it"
            );
            CallError::new(ErrorCode::Forbidden, message)
        };
        let unreachable = |cause: &dyn std::fmt::Display| {
            CallError::new(ErrorCode::Unreachable, format!("cannot reach {host}: {cause}"))
        };
        // The resolver sees neither a literal address nor a name that is handed to a proxy.
        let bypasses_resolver = url.domain().is_none() || self.proxies.iter().any(Option::is_some);
        if must_be_public && bypasses_resolver && is_private_host(url).await.map_err(|error| unreachable(&error))? {
            return Err(refused());
        }
        let needs_tls = [url].into_iter().chain(&self.proxies[0]).any(|url| url.scheme() == "https");
        let client = self.built[usize::from(must_be_public)][usize::from(needs_tls)]
            .get_or_init(|| self.build(must_be_public, needs_tls));
        let client = client.as_ref().map_err(|error| unreachable(&root_cause(error)))?;
        let mut sending = client.request(request.method.clone(), url.clone()).headers(request.headers.clone());
        if let Some(body) = &request.body {
            sending = sending.body(body.clone());
        }
        sending.send().await.map_err(|error| match root_cause(&error.without_url()) {
            cause if cause.is::<Refused>() => refused(),
            cause => unreachable(&cause),
        })
    }

    fn build(&self, must_be_public: bool, needs_tls: bool) -> reqwest::Result<Client> {
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("skilldeck/", env!("CARGO_PKG_VERSION")))
            .no_proxy();
        let [for_http, for_https] = self.proxies.clone();
        for proxy in for_http.map(Proxy::http).into_iter().chain(for_https.map(Proxy::https)) {
            builder = builder.proxy(proxy?.no_proxy(NoProxy::from_string(&self.no_proxy)));
        }
        if must_be_public {
            let exempt = self.proxies.iter().flatten().filter_map(Url::domain).map(str::to_owned).collect();
            builder = builder.dns_resolver(PublicOnly { exempt });
        }
        if needs_tls { builder.build() } else { builder.tls_certs_only([]).build() }
    }
}
