//! A private CA, and TLS servers on loopback in front of the plain fakes.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::program::Program;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub pem: String,
}

/// What a server presents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certificate {
    Valid,
    Expired,
    ForAnotherName,
    /// With `CA:TRUE`, as `openssl req -x509` makes it.
    OfACa,
}

fn parameters(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<String> = hosts.iter().map(|host| host.to_string()).collect();
    let mut parameters = CertificateParams::new(hosts).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let (mut parameters, key) = (parameters(name, &[]), KeyPair::generate().unwrap());
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let pem = parameters.self_signed(&key).unwrap().pem();
        Self { issuer: Issuer::new(parameters, key), pem }
    }

    /// Makes this CA the program's `ca_file`, by a path relative to its settings.
    pub fn add_to(&self, program: &mut Program) {
        std::fs::write(program.home().join("company-ca.pem"), &self.pem).unwrap();
        program.configure("ca_file = 'company-ca.pem'");
    }

    /// Starts a TLS server that passes each connection on to the server of `url`, and gives the new form of `url`.
    pub async fn serve(&self, url: &str, certificate: Certificate) -> String {
        let host = if certificate == Certificate::ForAnotherName { "other.example" } else { "127.0.0.1" };
        let (mut parameters, key) = (parameters("server", &[host]), KeyPair::generate().unwrap());
        match certificate {
            Certificate::Expired => parameters.not_after = date_time_ymd(2001, 1, 1),
            Certificate::OfACa => parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
            Certificate::Valid | Certificate::ForAnotherName => {}
        }
        let chain = vec![parameters.signed_by(&key, &self.issuer).unwrap().der().clone()];
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))
            .unwrap();

        let plain_port = url::Url::parse(url).unwrap().port().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("https://{}", listener.local_addr().unwrap());
        let acceptor = TlsAcceptor::from(Arc::new(config));
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = acceptor.accept(stream);
                tokio::spawn(async move {
                    let mut client = handshake.await?;
                    let mut server = TcpStream::connect(("127.0.0.1", plain_port)).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        url.replace(&format!("http://127.0.0.1:{plain_port}"), &origin)
    }
}
