//! Chooses who compiles a batch: a named daemon, the local one, or this process.

use std::io::Write;
use std::num::NonZeroUsize;

use super::{Failure, LinkedCompiler, read_token, require};
use crate::{Client, CompileResponse, Credentials, Error, Home, Job};

/// How often a local daemon that is gone, or is another build, is replaced within one command.
const ATTEMPTS: usize = 3;

pub struct Backend<'a> {
    pub compiler: Option<&'a dyn LinkedCompiler>,
    pub no_cache: bool,
    pub jobs: Option<NonZeroUsize>,
}

/// The daemon that `AMDC_SERVER` names.
pub fn named_server() -> Option<Result<Client, Error>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let connect = |address: std::ffi::OsString| {
        let mut credentials = Credentials::default();
        if let Some(path) = variable("AMDC_TOKEN_FILE") {
            credentials = credentials.token(read_token(path.as_ref()).map_err(Error::InvalidRequest)?);
        }
        if let Some(path) = variable("AMDC_CA_FILE") {
            let unreadable = |error| Error::InvalidRequest(format!("{}: {error}", path.display()));
            credentials = credentials.authority(std::fs::read(&path).map_err(unreadable)?);
        }
        Client::connect_to(address.to_string_lossy().trim(), credentials)
    };
    variable("AMDC_SERVER").map(connect)
}

/// The local daemon, started if need be.
pub fn local_daemon(home: &Home) -> Result<Client, Error> {
    match Client::connect(home) {
        Err(Error::NotRunning) => {
            Client::connect_or_start(home, &std::env::current_exe().map_err(|error| Error::Start(error.to_string()))?)
        }
        result => result,
    }
}

impl Backend<'_> {
    /// Calls `finished` once for each job, unless the batch fails as a whole.
    pub fn compile(
        &self,
        jobs: &[Job],
        finished: &mut (dyn FnMut(usize, CompileResponse) + Send),
    ) -> Result<(), Failure> {
        if self.no_cache {
            return Ok(require(self.compiler)?.compile(jobs, self.jobs, finished)?);
        }
        let mut pending = Pending { jobs, is_done: vec![false; jobs.len()], finished };
        if let Some(client) = named_server() {
            return Ok(self.through(client?, &mut pending)?);
        }
        let compiler = require(self.compiler)?;
        let mut last_error = Error::NotRunning;
        for _ in 0..ATTEMPTS {
            let attempt = Home::from_env().and_then(|home| {
                if matches!(last_error, Error::OtherCompiler) {
                    home.stop_daemon()?;
                }
                self.through(local_daemon(&home)?.require_compiler(compiler.identity()), &mut pending)
            });
            last_error = match attempt {
                Ok(()) => return Ok(()),
                Err(error @ Error::InvalidRequest(_)) => return Err(error.into()),
                Err(error) => error,
            };
            if matches!(last_error, Error::Start(_)) {
                break;
            }
        }
        let _ = writeln!(std::io::stderr(), "warning: {last_error}; compiling in this process, without the cache");
        Ok(pending.run(|jobs, finished| compiler.compile(jobs, self.jobs, finished))?)
    }

    pub fn compile_one(&self, job: Job) -> Result<CompileResponse, Failure> {
        let mut answer = CompileResponse::default();
        self.compile(&[job], &mut |_, response| answer = response)?;
        Ok(answer)
    }

    fn through(&self, mut client: Client, pending: &mut Pending<'_>) -> Result<(), Error> {
        if let Some(jobs) = self.jobs {
            client = client.max_in_flight(jobs.get());
        }
        pending.run(|jobs, finished| {
            client.compile(jobs).try_for_each(|result| result.map(|(index, response)| finished(index, response)))
        })
    }
}

/// The jobs of a batch that have no response yet.
struct Pending<'a> {
    jobs: &'a [Job],
    is_done: Vec<bool>,
    finished: &'a mut (dyn FnMut(usize, CompileResponse) + Send),
}

impl Pending<'_> {
    fn run(
        &mut self,
        compile: impl FnOnce(&[Job], &mut (dyn FnMut(usize, CompileResponse) + Send)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let indices: Vec<usize> = (0..self.jobs.len()).filter(|&index| !self.is_done[index]).collect();
        let jobs: Vec<Job> = indices.iter().map(|&index| self.jobs[index].clone()).collect();
        compile(&jobs, &mut |position, response| {
            self.is_done[indices[position]] = true;
            (self.finished)(indices[position], response);
        })
    }
}
