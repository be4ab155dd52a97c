//! The proxy on the way to a bucket's server.

use std::net::IpAddr;

use reqwest::{NoProxy, Proxy};
use store::{Error, Result};

use super::endpoint::parse_url;
use super::lookup::{Lookup, NONE, Names};
use crate::location::Cloud;

const PROXY_HOST: Names = Names { s3a: &["proxy.host"], oss: &["proxy.host"], ..NONE };
const PROXY_PORT: Names = Names { s3a: &["proxy.port"], oss: &["proxy.port"], ..NONE };
const PROXY_TLS: Names = Names { s3a: &["proxy.ssl.enabled"], ..NONE };
const PROXY_USER: Names = Names { s3a: &["proxy.username"], oss: &["proxy.username"], ..NONE };
const PROXY_PASSWORD: Names = Names { s3a: &["proxy.password"], oss: &["proxy.password"], ..NONE };

pub fn proxy_for(lookup: &Lookup, cloud: Cloud, host: &str, uses_tls: bool) -> Result<Option<Proxy>> {
    match configured_proxy(lookup)? {
        None if cloud == Cloud::S3 && !is_this_machine(host) => proxy_of_environment(uses_tls),
        configured => Ok(configured),
    }
}

fn is_this_machine(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Each process goes by its own environment, as under S3A: the client's proxy may be out of a node's reach.
fn proxy_of_environment(uses_tls: bool) -> Result<Option<Proxy>> {
    let names = if uses_tls { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
    let read = |name| Some((name, std::env::var(name).ok().filter(|value| !value.trim().is_empty())?));
    let Some((name, value)) = names.into_iter().find_map(read) else { return Ok(None) };
    // The value is not shown, since it may hold a login.
    let proxy = Proxy::all(value.trim()).map_err(|_| Error::refused(format!("{name} must be the URL of a proxy")))?;
    Ok(Some(proxy.no_proxy(NoProxy::from_env())))
}

fn configured_proxy(lookup: &Lookup) -> Result<Option<Proxy>> {
    let Some(host) = lookup.find(&PROXY_HOST) else { return Ok(None) };
    let mut url = parse_url(&host.key, host.value, lookup.flag(&PROXY_TLS, false)?)?;
    if let Some(port) = lookup.find(&PROXY_PORT) {
        url.set_port(Some(port.value.parse().map_err(|_| port.must_be("a port number"))?)).ok();
    }
    let proxy = Proxy::all(url).map_err(|_| host.must_be("a host"))?;
    Ok(Some(match lookup.text(&PROXY_USER) {
        Some(user) => proxy.basic_auth(user, lookup.text(&PROXY_PASSWORD).unwrap_or_default()),
        None => proxy,
    }))
}
