//! A connection to a daemon.

mod batch;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use amdc_platform::socket;
use amdc_proto::v1::compiler_client::CompilerClient;
use amdc_proto::v1::{CheckCacheRequest, ClearCacheRequest, GetStatusRequest, Note, ReadNoteRequest, ShutdownRequest};
use bytes::Bytes;
use hyper_util::rt::TokioIo;
use tokio::runtime::Runtime;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tower::ServiceExt;

pub use self::batch::Batch;
use crate::home::STOP_TIME;
use crate::{CacheCheck, DaemonStatus, Error, Home, Job};

/// How much may be on its way from the daemon. It waits in memory, and only a network's delay needs much.
const NETWORK_WINDOW: u32 = 16 << 20;
const SOCKET_WINDOW: u32 = 512 << 10;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A call pings a daemon on the network that has been quiet for this long, and fails if no answer comes.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_TIME: Duration = Duration::from_secs(20);
/// A call to a daemon on a socket probes it after each tick, and fails if a probe has no answer for this many.
const TICK: Duration = Duration::from_millis(500);
const SILENT_TICKS: usize = 8;

/// What a client needs to be served over the network.
#[derive(Clone, Default)]
pub struct Credentials {
    token: Option<String>,
    authority: Option<Vec<u8>>,
}

impl Credentials {
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Trusts this PEM certificate, instead of the system's authorities.
    pub fn authority(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authority: Some(pem.into()), ..self }
    }
}

/// Adds the token to each call.
#[derive(Clone, Default)]
struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, tonic::Status> {
        self.0.iter().for_each(|value| _ = request.metadata_mut().insert("authorization", value.clone()));
        Ok(request)
    }
}

/// Runs calls, and gives up on a local daemon that is frozen.
struct Watchful {
    runtime: Runtime,
    /// A connection over the network has HTTP/2's pings instead.
    probed: Option<Channel>,
}

impl Watchful {
    fn block_on<T, E: Into<Error>>(&self, call: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
        self.runtime.block_on(async {
            let Some(channel) = &self.probed else { return call.await.map_err(Into::into) };
            tokio::select! {
                biased;
                result = call => result.map_err(Into::into),
                () = until_silent(channel) => Err(Error::Unresponsive),
            }
        })
    }
}

/// Counts ticks, not time, so that a pause of this process is not laid at the daemon's door.
async fn until_silent(channel: &Channel) {
    let ticks = async |count| {
        for _ in 0..count {
            tokio::time::sleep(TICK).await;
        }
    };
    loop {
        ticks(1).await;
        // Any answer will do. Neither it nor the request has a body, so flow control holds back neither.
        let mut probe = tonic::codegen::http::Request::new(tonic::body::Body::empty());
        *probe.method_mut() = tonic::codegen::http::Method::HEAD;
        tokio::select! {
            answer = channel.clone().oneshot(probe) => if answer.is_err() {
                // A daemon that is stopping takes no new call, and ends those that it has.
                return tokio::time::sleep(STOP_TIME).await;
            },
            () = ticks(SILENT_TICKS) => return,
        }
    }
}

/// A blocking connection to a daemon. It agrees to the remote server that `AMDC_REMOTE` names, if any.
pub struct Client {
    stub: CompilerClient<InterceptedService<Channel, Bearer>>,
    runtime: Watchful,
    remote: String,
    required_compiler: String,
    required_remote: String,
    max_in_flight: usize,
    deadline: Option<Duration>,
}

impl Client {
    /// Connects to the daemon of a cache directory, if one runs.
    pub fn connect(home: &Home) -> Result<Self, Error> {
        Self::over_socket(&home.socket())
    }

    /// Connects to the daemon of a cache directory. If none runs, starts `program`, an `amdc` binary, as that daemon.
    pub fn connect_or_start(home: &Home, program: &Path) -> Result<Self, Error> {
        match Self::connect(home) {
            Err(Error::NotRunning) => home.start_daemon(program).and_then(|()| Self::connect(home)),
            result => result,
        }
    }

    /// Connects to `unix:PATH`, `https://HOST:PORT`, or on this machine `http://HOST:PORT`.
    pub fn connect_to(address: &str, credentials: Credentials) -> Result<Self, Error> {
        if let Some(path) = address.strip_prefix("unix:") {
            return Self::over_socket(path.as_ref());
        }
        let mut endpoint = Endpoint::from_shared(address.to_owned()).map_err(connection_error)?;
        match endpoint.uri().scheme_str() {
            Some("http") if is_loopback(endpoint.uri()) => {}
            Some("https") => {
                let config = match credentials.authority {
                    Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                    None => ClientTlsConfig::new().with_native_roots(),
                };
                endpoint = endpoint.tls_config(config.timeout(CONNECT_TIME)).map_err(connection_error)?;
            }
            _ => {
                return Err(Error::InvalidRequest(format!(
                    "`{address}` must be unix:PATH, https://HOST:PORT, or http:// on loopback"
                )));
            }
        }
        let header = credentials.token.map(|token| AsciiMetadataValue::try_from(format!("Bearer {token}"))).transpose();
        let bearer = Bearer(header.map_err(|_| Error::InvalidRequest("the token must be printable ASCII".to_owned()))?);
        let endpoint = tuned(endpoint, NETWORK_WINDOW)
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
            .keep_alive_timeout(KEEPALIVE_TIME);
        Self::new(bearer, false, async { endpoint.connect_timeout(CONNECT_TIME).connect().await })
    }

    fn over_socket(path: &Path) -> Result<Self, Error> {
        let mut stream = Some(connect_to(path)?);
        let connector = tower::service_fn(move |_| {
            let stream = stream.take().ok_or_else(|| std::io::Error::other("the connection was lost"));
            std::future::ready(stream.and_then(socket::into_async).map(TokioIo::new))
        });
        Self::new(Bearer::default(), true, async {
            tuned(Endpoint::from_static("http://amdc"), SOCKET_WINDOW).connect_with_connector(connector).await
        })
    }

    fn new(
        bearer: Bearer,
        is_local: bool,
        channel: impl Future<Output = Result<Channel, tonic::transport::Error>>,
    ) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(connection_error)?;
        let channel = runtime.block_on(channel).map_err(connection_error)?;
        let runtime = Watchful { runtime, probed: is_local.then(|| channel.clone()) };
        let stub = CompilerClient::with_interceptor(channel, bearer).max_decoding_message_size(usize::MAX);
        Ok(Self {
            stub,
            runtime,
            remote: named_remote().unwrap_or_default(),
            required_compiler: String::new(),
            required_remote: String::new(),
            max_in_flight: 256,
            deadline: None,
        })
    }

    /// Makes batches fail with [`Error::OtherCompiler`] unless the daemon has this [`DaemonStatus::compiler`].
    pub fn require_compiler(self, identity: &str) -> Self {
        Self { required_compiler: identity.to_owned(), ..self }
    }

    #[doc(hidden)]
    pub fn require_remote(self, required_remote: String) -> Self {
        Self { required_remote, ..self }
    }

    /// Makes the daemon give up each batch after this long, with [`Error::Deadline`].
    pub fn deadline(self, time: Duration) -> Self {
        Self { deadline: Some(time), ..self }
    }

    /// Limits how many jobs of a batch the daemon is given at once.
    pub fn max_in_flight(self, jobs: usize) -> Self {
        Self { max_in_flight: jobs.max(1), ..self }
    }

    /// Compiles a batch. The iterator gives each job's index and response as it finishes, and ends after an error.
    /// Dropping it cancels the rest.
    pub fn compile<'a>(&'a mut self, jobs: &'a [Job]) -> Batch<'a> {
        Batch::new(self, jobs)
    }

    pub fn status(&mut self) -> Result<DaemonStatus, Error> {
        Ok(self.runtime.block_on(self.stub.get_status(GetStatusRequest::default()))?.into_inner())
    }

    /// What [`Client::write_note`] left under a key, unless the store has dropped it.
    pub fn read_note(&mut self, key: &[u8; 32]) -> Result<Option<Bytes>, Error> {
        let mut request = ReadNoteRequest::default();
        request.key = Bytes::copy_from_slice(key);
        Ok(self.runtime.block_on(self.stub.read_note(request))?.into_inner().value)
    }

    /// Has the store keep something that this client made. Whoever knows the key can read and replace it.
    pub fn write_note(&mut self, key: &[u8; 32], value: Vec<u8>) -> Result<(), Error> {
        let mut note = Note::default();
        (note.key, note.value) = (Bytes::copy_from_slice(key), Some(value.into()));
        self.runtime.block_on(self.stub.write_note(note)).map(drop)
    }

    /// Reads the whole store, and removes what is damaged.
    pub fn check_cache(&mut self) -> Result<CacheCheck, Error> {
        Ok(self.runtime.block_on(self.stub.check_cache(CheckCacheRequest::default()))?.into_inner())
    }

    pub fn clear_cache(&mut self) -> Result<(), Error> {
        self.runtime.block_on(self.stub.clear_cache(ClearCacheRequest::default()))?;
        Ok(())
    }

    /// Asks the daemon to finish its work and exit. [`Home::stop_daemon`] also waits until it has.
    pub fn shut_down(mut self) -> Result<(), Error> {
        self.runtime.block_on(self.stub.shutdown(ShutdownRequest::default()))?;
        Ok(())
    }
}

/// A remote server's address as client and daemon both spell it, whatever their working directories.
pub fn remote_address(text: &str) -> Option<String> {
    let address = Some(text.trim()).filter(|address| !address.is_empty())?;
    let socket = address.strip_prefix("unix:").and_then(|path| std::path::absolute(path).ok());
    Some(socket.map_or(address.to_owned(), |path| format!("unix:{}", path.display())))
}

pub fn named_remote() -> Option<String> {
    remote_address(&std::env::var("AMDC_REMOTE").ok()?)
}

pub fn is_loopback(address: &tonic::transport::Uri) -> bool {
    let host = address.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

fn tuned(endpoint: Endpoint, window: u32) -> Endpoint {
    endpoint.initial_stream_window_size(window).initial_connection_window_size(window).max_frame_size(window / 4)
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

pub(crate) fn connect_to(path: &Path) -> Result<socket::Stream, Error> {
    socket::connect(path).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => Error::Unresponsive,
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::ConnectionRefused => Error::NotRunning,
        _ => Error::Connection(format!("{}: {error}", path.display())),
    })
}

fn connection_error(error: impl std::error::Error + 'static) -> Error {
    Error::Connection(root_cause(&error))
}
