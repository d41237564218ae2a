//! Starting, and the four ways of stopping: by request, by signal, from idleness, or because the directory has gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use amdc_client::cli::DaemonSettings;
use amdc_proto::v1::compiler_server::CompilerServer;
use amdc_queries::{Engine, IDENTITY, Store};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::service::{Service, State};

/// How long calls in progress get to finish once the daemon is to stop.
const DRAIN_TIME: Duration = Duration::from_secs(30);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a client on the network that has vanished is noticed, and its work cancelled.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const CALLS_PER_CONNECTION: u32 = 16;
const RECEIVE_WINDOW: u32 = 4 << 20;
const FRAME_SIZE: u32 = 1 << 20;
/// For the fields of a request other than its source.
const REQUEST_OVERHEAD: usize = 1 << 20;

pub fn serve(settings: &DaemonSettings, ready: &dyn Fn()) -> Result<(), String> {
    let _ = tracing_subscriber::fmt().with_writer(std::io::stderr).try_init();
    let directory = settings.home.directory();
    let in_directory = |error: std::io::Error| format!("{}: {error}", directory.display());
    let claim = settings.home.claim().map_err(in_directory)?;
    let store = Store::open(directory, settings.cache_bytes).map_err(|error| error.to_string())?;
    let state = Arc::new(State {
        engine: Engine::new(store, usize::try_from(settings.memory_bytes).unwrap_or(usize::MAX)),
        pool: crate::thread_pool(settings.threads)?,
        home: settings.home.clone(),
        started: Instant::now(),
        stop: Notify::new(),
        open_calls: AtomicU64::new(0),
        total_calls: AtomicU64::new(0),
        active_requests: AtomicU64::new(0),
        internal_errors: AtomicU64::new(0),
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(state.pool.current_num_threads() + 1)
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?;
    let result = runtime.block_on(run_server(settings, &state, ready));
    state.engine.store().flush();
    tracing::info!("stopped");
    // The process is about to exit, which frees all this faster. Whoever waits for the claim then knows that it has gone.
    std::mem::forget((runtime, state, claim));
    result.map_err(|error| error.to_string())
}

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

async fn routes(state: &Arc<State>) -> Fallible<Routes> {
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<CompilerServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(amdc_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let compiler = CompilerServer::new(Service(state.clone()))
        .max_decoding_message_size(amdc_proto::SOURCE_LIMIT + REQUEST_OVERHEAD);
    let routes = Routes::new(compiler)
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let state = state.clone();
    let metrics = axum::routing::get(move || std::future::ready(crate::metrics::render(&state)));
    Ok(routes.into_axum_router().route("/metrics", metrics).into())
}

fn server() -> Server {
    Server::builder()
        .accept_http1(true)
        .initial_stream_window_size(RECEIVE_WINDOW)
        .initial_connection_window_size(RECEIVE_WINDOW)
        .max_frame_size(FRAME_SIZE)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
}

async fn run_server(settings: &DaemonSettings, state: &Arc<State>, ready: &dyn Fn()) -> Fallible<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (routes, (stop, stopping)) = (routes(state).await?, watch::channel(()));
    let stopped = || {
        let mut stopping = stopping.clone();
        async move { _ = stopping.changed().await }
    };
    let mut remote = None;
    if let Some(listen) = &settings.listen {
        let (server, gate) =
            crate::network::secure(listen, server().http2_keepalive_interval(Some(KEEPALIVE_INTERVAL)))?;
        let incoming = TcpIncoming::bind(listen.address)
            .map_err(|error| format!("{}: {error}", listen.address))?
            .with_nodelay(Some(true));
        tracing::info!(address = %incoming.local_addr()?, "listening");
        remote = Some(
            server
                .layer(InterceptorLayer::new(gate))
                .add_routes(routes.clone())
                .serve_with_incoming_shutdown(incoming, stopped()),
        );
    }
    let listener = UnixListenerStream::new(tokio::net::UnixListener::from_std(settings.home.listen()?)?);
    let local = server().add_routes(routes).serve_with_incoming_shutdown(listener, stopped());
    let remote = async {
        match remote {
            Some(server) => server.await,
            None => Ok(()),
        }
    };

    // If the directory is deleted and made again, the socket there is another daemon's.
    let socket_time = || settings.home.socket().metadata().and_then(|found| found.modified()).ok();
    let own_time = socket_time();
    let owns_socket = || socket_time() == own_time;
    let until_drained = async {
        let cause = tokio::select! {
            () = state.stop.notified() => "asked to",
            _ = terminate.recv() => "terminated",
            _ = interrupt.recv() => "interrupted",
            cause = until_unneeded(settings, state, owns_socket) => cause,
        };
        tracing::info!(cause, "stopping");
        // From here on a client finds no daemon, and starts the next one.
        if owns_socket() {
            let _ = std::fs::remove_file(settings.home.socket());
        }
        drop(stop);
        tokio::time::sleep(DRAIN_TIME).await;
    };
    tracing::info!(socket = %settings.home.socket().display(), compiler = IDENTITY, "serving");
    ready();
    tokio::select! {
        result = async { tokio::try_join!(local, remote) } => Ok(result.map(drop)?),
        () = until_drained => Ok(()),
    }
}

async fn until_unneeded(settings: &DaemonSettings, state: &State, owns_socket: impl Fn() -> bool) -> &'static str {
    let (mut calls, mut last_busy) = (0, Instant::now());
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        let previous_calls = std::mem::replace(&mut calls, state.total_calls.load(Relaxed));
        if calls != previous_calls || state.open_calls.load(Relaxed) + state.active_requests.load(Relaxed) > 0 {
            last_busy = Instant::now();
        }
        if settings.idle_timeout.is_some_and(|timeout| last_busy.elapsed() >= timeout) {
            return "idle";
        }
        if !owns_socket() {
            return "its socket was deleted";
        }
    }
}
