//! Starting, and the four ways of stopping: by request, by signal, from idleness, or because the directory has gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use amdc_client::cli::DaemonSettings;
use amdc_proto::v1::compiler_server::CompilerServer;
use amdc_queries::{Engine, IDENTITY, Store};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio_stream::wrappers::UnixListenerStream;

use crate::service::{Service, State};

/// How long calls in progress get to finish once the daemon is to stop.
const DRAIN_TIME: Duration = Duration::from_secs(30);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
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
        directory: directory.display().to_string(),
        started: Instant::now(),
        stop: Notify::new(),
        open_calls: AtomicU64::new(0),
        total_calls: AtomicU64::new(0),
        active_requests: AtomicU64::new(0),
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
    result.map_err(|error| format!("{}: {error}", directory.display()))
}

async fn run_server(
    settings: &DaemonSettings,
    state: &Arc<State>,
    ready: &dyn Fn(),
) -> Result<(), Box<dyn std::error::Error>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = tokio::net::UnixListener::from_std(settings.home.listen()?)?;
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<CompilerServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(amdc_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let compiler = CompilerServer::new(Service(state.clone()))
        .max_decoding_message_size(amdc_proto::SOURCE_LIMIT + REQUEST_OVERHEAD);
    // If the directory is deleted and made again, the socket there is another daemon's.
    let socket_time = || settings.home.socket().metadata().and_then(|found| found.modified()).ok();
    let own_time = socket_time();
    let owns_socket = || socket_time() == own_time;
    let stopping = Notify::new();
    let until_stopped = async {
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
        stopping.notify_one();
    };
    let server = tonic::transport::Server::builder()
        .initial_stream_window_size(RECEIVE_WINDOW)
        .initial_connection_window_size(RECEIVE_WINDOW)
        .max_frame_size(FRAME_SIZE)
        .add_service(compiler)
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming_shutdown(UnixListenerStream::new(listener), until_stopped);
    tracing::info!(socket = %settings.home.socket().display(), compiler = IDENTITY, "serving");
    ready();
    tokio::select! {
        result = server => Ok(result?),
        () = async { stopping.notified().await; tokio::time::sleep(DRAIN_TIME).await } => Ok(()),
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
