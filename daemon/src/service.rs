//! The gRPC service.
//!
//! One thread does all the networking. Look-ups run on tokio's blocking threads, so a hit never waits behind a compile,
//! and compiles run on a rayon pool. A call has only a few requests in progress and reads no more until their responses
//! have left, which bounds its memory, and how long another caller's request can queue behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use amdc_client::Home;
use amdc_proto::v1::{self as api, compiler_server};
use amdc_queries::{Engine, IDENTITY, Severity};
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::network::Remote;
use crate::{crashes, wire};

type Reply = Result<api::CompileResponse, Status>;

pub struct State {
    pub engine: Engine,
    pub pool: rayon::ThreadPool,
    pub home: Home,
    pub started: Instant,
    pub stop: Notify,
    /// Calls that are open, and all that there ever were: together they show whether the daemon is idle.
    pub open_calls: AtomicU64,
    pub total_calls: AtomicU64,
    pub active_requests: AtomicU64,
    pub internal_errors: AtomicU64,
}

pub struct Service(pub Arc<State>);

impl Service {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> T + Send + 'static,
    ) -> Result<Response<T>, Status> {
        let state = self.0.clone();
        state.total_calls.fetch_add(1, Relaxed);
        let result = tokio::task::spawn_blocking(move || work(&state)).await;
        result.map(Response::new).map_err(|error| Status::internal(error.to_string()))
    }
}

#[tonic::async_trait]
impl compiler_server::Compiler for Service {
    type CompileStream = ReceiverStream<Reply>;

    async fn compile(
        &self,
        call: Request<Streaming<api::CompileRequest>>,
    ) -> Result<Response<Self::CompileStream>, Status> {
        let state = self.0.clone();
        let (replies, stream) = mpsc::channel(2 * state.pool.current_num_threads() + 2);
        let batch = state.total_calls.fetch_add(1, Relaxed);
        state.open_calls.fetch_add(1, Relaxed);
        tokio::spawn(async move {
            read_batch(&state, batch, call.into_inner(), replies).await;
            state.open_calls.fetch_sub(1, Relaxed);
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn get_status(&self, _: Request<api::GetStatusRequest>) -> Result<Response<api::DaemonStatus>, Status> {
        let (state, store) = (&self.0, self.0.engine.store().status());
        let mut cache = api::CacheStatus::default();
        cache.directory = state.home.directory().display().to_string();
        (cache.size_bytes, cache.limit_bytes) = (store.size_bytes, store.limit_bytes);
        (cache.generations, cache.faults) = (store.generations as u32, store.faults);
        let mut status = api::DaemonStatus::default();
        (status.version, status.compiler) = (env!("CARGO_PKG_VERSION").to_owned(), IDENTITY.to_owned());
        (status.process_id, status.uptime_seconds) = (std::process::id(), state.started.elapsed().as_secs());
        (status.threads, status.active_requests) =
            (state.pool.current_num_threads() as u32, state.active_requests.load(Relaxed));
        (status.stages, status.cache) = (wire::stage_counts(&state.engine.totals()), Some(cache));
        Ok(Response::new(status))
    }

    async fn shutdown(&self, call: Request<api::ShutdownRequest>) -> Result<Response<api::ShutdownResponse>, Status> {
        require_local(&call)?;
        self.0.stop.notify_one();
        Ok(Response::new(api::ShutdownResponse::default()))
    }

    async fn check_cache(&self, call: Request<api::CheckCacheRequest>) -> Result<Response<api::CacheCheck>, Status> {
        require_local(&call)?;
        self.blocking(|state| {
            let (report, mut check) = (state.engine.store().check(), api::CacheCheck::default());
            (check.entries, check.damaged) = (report.entries, report.damaged);
            check
        })
        .await
    }

    async fn clear_cache(
        &self,
        call: Request<api::ClearCacheRequest>,
    ) -> Result<Response<api::ClearCacheResponse>, Status> {
        require_local(&call)?;
        self.blocking(|state| {
            state.engine.clear();
            api::ClearCacheResponse::default()
        })
        .await
    }
}

/// Each request takes its response's place in the channel before it is read.
async fn read_batch(
    state: &Arc<State>,
    batch: u64,
    mut requests: Streaming<api::CompileRequest>,
    replies: mpsc::Sender<Reply>,
) {
    while let Ok(place) = replies.clone().reserve_owned().await {
        let request = match requests.message().await {
            Ok(None) => return,
            Ok(Some(request)) if !["", IDENTITY].contains(&request.required_compiler.as_str()) => {
                Err(Status::failed_precondition(format!("this daemon's compiler is {IDENTITY}")))
            }
            Ok(Some(request)) => wire::decode(request, batch).map_err(Status::invalid_argument),
            Err(status) => Err(status),
        };
        match request {
            Ok(request) => start(state.clone(), request, place, replies.clone()),
            Err(status) => return drop(place.send(Err(status))),
        }
    }
}

fn start(state: Arc<State>, request: wire::Request, place: mpsc::OwnedPermit<Reply>, replies: mpsc::Sender<Reply>) {
    let wire::Request { reply, job, input } = request;
    match input {
        wire::Input::Digest(digest) => drop(tokio::task::spawn_blocking(move || {
            let report = state.engine.look_up(&job, &digest);
            place.send(Ok(report.map_or_else(|| reply.source_needed(), |report| reply.response(report, &[]))));
        })),
        wire::Input::Content(source) => {
            state.active_requests.fetch_add(1, Relaxed);
            state.clone().pool.spawn_fifo(move || {
                let report =
                    (!replies.is_closed()).then(|| state.engine.compile(&job, &source, &|| replies.is_closed()));
                state.active_requests.fetch_sub(1, Relaxed);
                if let Some(report) = report.filter(|_| !replies.is_closed()) {
                    if let Err(faults) = &report.result
                        && faults.iter().any(|fault| fault.diagnostic.severity == Severity::Internal)
                    {
                        let number = state.internal_errors.fetch_add(1, Relaxed);
                        crashes::record(&state.home.directory().join("daemon"), number, &job, source.bytes(), faults);
                    }
                    place.send(Ok(reply.response(report, source.bytes())));
                }
            });
        }
    }
}

fn require_local<T>(call: &Request<T>) -> Result<(), Status> {
    match call.extensions().get::<Remote>() {
        Some(_) => Err(Status::permission_denied("only a client on the daemon's own socket may do this")),
        None => Ok(()),
    }
}
