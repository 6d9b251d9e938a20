//! Whether a server's own certificate fits the name by which it is reached.

use moldau_config::SecurityConfig;
use rustls::client::verify_server_name;
use rustls::pki_types::ServerName;
use rustls::server::ParsedCertificate;

use super::TlsError;
use super::material::Material;

/// Whether a client that dials `host` would find it in the certificate that the settings name.
pub fn names_host(config: &SecurityConfig, host: &str) -> Result<bool, TlsError> {
    let chain = Material::read(config)?.identity(config)?.map(|(_, chain)| chain);
    let own = chain.iter().flatten().next().and_then(|der| ParsedCertificate::try_from(der).ok());
    let name = ServerName::try_from(host).ok();
    Ok(own.zip(name).is_some_and(|(own, name)| verify_server_name(&own, &name).is_ok()))
}
