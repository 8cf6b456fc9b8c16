//! The built-in worlds. They use only the crate's public interface.

pub mod battery;
pub mod link;
pub mod site;
pub mod survival;

/// Whether this has the form `host:port`. The host is looked up only on connecting.
fn is_host_and_port(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && !host.contains('/') && port.parse::<std::num::NonZeroU16>().is_ok()
    })
}
