//! Which addresses lie inside the user's own machine or network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
#[error("a private address")]
pub struct Refused;

/// 198.18.0.0/15 counts as public: proxies such as Clash answer every name with an address there.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_special =
                matches!(address.octets(), [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]);
            is_special || address.is_loopback() || address.is_private() || address.is_link_local()
        }
        IpAddr::V6(address) => {
            let carried =
                |high: u16, low: u16| is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
            match address.segments() {
                // Mapped, NAT64 and 6to4 addresses each lead to an IPv4 one.
                [0, 0, 0, 0, 0, 0xffff, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => carried(high, low),
                [first, ..] => !(0x2000..0x4000).contains(&first),
            }
        }
    }
}

pub async fn is_private_host(url: &Url) -> io::Result<bool> {
    Ok(match url.host() {
        Some(Host::Ipv4(address)) => is_private(address.into()),
        Some(Host::Ipv6(address)) => is_private(address.into()),
        Some(Host::Domain(name)) => tokio::net::lookup_host((name, 0)).await?.any(|found| is_private(found.ip())),
        None => true,
    })
}

/// Checks the very addresses that are then connected to, so a name cannot change its answer in between.
pub struct PublicOnly {
    /// The user's own proxies, which are usually on this machine.
    pub exempt: Vec<String>,
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let is_exempt = self.exempt.iter().any(|exempt| exempt == name.as_str());
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match !is_exempt && found.iter().any(|address| is_private(address.ip())) {
                true => Err(Refused.into()),
                false => Ok(Box::new(found.into_iter()) as Addrs),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn addresses_are_told_apart() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.7 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd12::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 \
            64:ff9b::10.0.0.1 2002:c0a8:101::";
        let public = "192.0.2.1 172.32.0.1 100.128.0.1 198.18.0.5 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1";
        for (addresses, expected) in [(private, true), (public, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
