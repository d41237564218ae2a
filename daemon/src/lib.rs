//! The compiler as a service: scheduling, lifecycle and the wire format. Internal to amdc.

mod crashes;
mod lifecycle;
mod metrics;
mod network;
mod service;
mod wire;

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use amdc_client::cli::{DaemonSettings, LinkedCompiler, Transfer};
use amdc_client::{CompileResponse, Error, Home, Job};
use rayon::iter::{ParallelBridge, ParallelIterator};

/// Only the readers recurse, to a bounded depth; this leaves room for that in an unoptimized build.
const STACK_BYTES: usize = 16 << 20;

/// What `main` hands to the client.
pub struct Compiler;

impl LinkedCompiler for Compiler {
    fn identity(&self) -> &'static str {
        amdc_queries::IDENTITY
    }

    fn compile(
        &self,
        jobs: &[Job],
        threads: Option<NonZeroUsize>,
        finished: &mut (dyn FnMut(usize, CompileResponse) + Send),
    ) -> Result<(), Error> {
        let finished = Mutex::new(finished);
        let compile = |(index, job): (usize, &Job)| {
            let response = match job.request(index) {
                Ok(request) => match wire::decode(request, 0).map_err(Error::InvalidRequest)? {
                    wire::Request { reply, job, input: wire::Input::Content(source) } => {
                        reply.response(amdc_queries::compile_uncached(&job, &source), source.bytes())
                    }
                    _ => unreachable!("a job's own request carries its content"),
                },
                Err(unreadable) => unreadable,
            };
            finished.lock().unwrap_or_else(PoisonError::into_inner)(index, response);
            Ok(())
        };
        thread_pool(threads)
            .map_err(Error::Daemon)?
            .install(|| jobs.iter().enumerate().par_bridge().try_for_each(compile))
    }

    fn serve(&self, settings: &DaemonSettings, ready: &dyn Fn()) -> Result<(), String> {
        lifecycle::serve(settings, ready)
    }

    fn transfer(
        &self,
        home: &Home,
        cache_bytes: u64,
        transfer: Transfer<'_>,
    ) -> Result<u64, Box<dyn std::error::Error>> {
        let _claim = home.claim()?;
        let store = amdc_queries::Store::open(home.directory(), cache_bytes)?;
        let count = match transfer {
            Transfer::Export(out) => store.export(out),
            Transfer::Import(input) => store.import(input),
        };
        store.flush();
        Ok(count?)
    }
}

fn thread_pool(threads: Option<NonZeroUsize>) -> Result<rayon::ThreadPool, String> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.map_or(0, NonZeroUsize::get))
        .stack_size(STACK_BYTES)
        .thread_name(|number| format!("compile-{number}"))
        .build()
        .map_err(|error| format!("cannot start the compiler's threads: {error}"))
}
