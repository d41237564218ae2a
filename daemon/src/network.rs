//! Serving other machines: TLS, the token, and the rule that neither may be missing off loopback.

use std::path::Path;

use amdc_client::cli::Listen;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};

const SHORTEST_TOKEN: usize = 16;

/// Marks a call that came over the network.
#[derive(Clone, Copy)]
pub struct Remote;

/// Admits a call if it has the token, or if there is none.
#[derive(Clone)]
pub struct Gate(Option<blake3::Hash>);

impl tonic::service::Interceptor for Gate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let given = request.metadata().get("authorization").and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        // Hashes compare in constant time.
        if self.0.is_some() && self.0 != given.map(blake3::hash) {
            return Err(Status::unauthenticated("the token is wrong or missing"));
        }
        request.extensions_mut().insert(Remote);
        Ok(request)
    }
}

pub fn secure(listen: &Listen, mut server: Server) -> Result<(Server, Gate), Box<dyn std::error::Error>> {
    if !listen.address.ip().is_loopback() && (listen.tls.is_none() || listen.token_file.is_none()) {
        return Err(format!(
            "{} is not a loopback address, so it needs --tls-cert, --tls-key and --token-file",
            listen.address
        )
        .into());
    }
    let read = |path: &Path| std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()));
    if let Some((certificate, key)) = &listen.tls {
        let config = ServerTlsConfig::new().identity(Identity::from_pem(read(certificate)?, read(key)?));
        server = server.tls_config(config).map_err(|_| "the TLS certificate and key are not a pair in PEM format")?;
    }
    let token = listen.token_file.as_deref().map(amdc_client::cli::read_token).transpose()?;
    if token.as_ref().is_some_and(|token| token.len() < SHORTEST_TOKEN) {
        return Err(format!("the token must have at least {SHORTEST_TOKEN} characters").into());
    }
    Ok((server, Gate(token.map(|token| blake3::hash(token.as_bytes())))))
}
