//! A cache directory and its daemons: where they are, and starting and stopping them.
//!
//! The first daemon has `daemon/`. While it runs, the daemon of each other build has a directory within that.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::{Client, Error};
use amdc_platform::{files, process, socket};

const READY: &str = "ready";
const LOG_LIMIT: u64 = 1 << 20;
/// How long a client waits for a daemon to start. One that takes longer still serves later clients.
const START_TIME: Duration = Duration::from_secs(15);
/// A daemon that is stopping has 30 seconds for its calls and 30 for its uploads, and then flushes its store.
pub(crate) const STOP_TIME: Duration = Duration::from_secs(90);
const LOCK_INTERVAL: Duration = Duration::from_millis(1);

/// A cache directory, which holds one store, and its daemon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    directory: PathBuf,
    /// For a daemon beside the first: the name of its own directory.
    beside: Option<String>,
}

/// Why a client starts a daemon.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    OwnWork,
    /// It was told to, so the daemon's remote server is for all clients.
    AllClients,
}

impl Home {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        let directory = directory.into();
        Self { directory: std::path::absolute(&directory).unwrap_or(directory), beside: None }
    }

    /// `AMDC_CACHE_DIR`, or else `amdc` in the user's cache directory.
    pub fn from_env() -> Result<Self, Error> {
        let named = std::env::var_os("AMDC_CACHE_DIR").filter(|value| !value.is_empty()).map(PathBuf::from);
        let directory = named.or_else(|| Some(files::user_cache()?.join("amdc")));
        directory.map(Self::new).ok_or_else(|| Error::Start("there is no home directory; set AMDC_CACHE_DIR".into()))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The same cache, with the daemon that a build has when the first is another build's.
    #[doc(hidden)]
    pub fn beside(&self, identity: &str) -> Self {
        Self { directory: self.directory.clone(), beside: Some(format!("{identity:.16}")) }
    }

    fn daemon_file(&self, name: &str) -> PathBuf {
        self.directory.join("daemon").join(self.beside.as_deref().unwrap_or_default()).join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.daemon_file("socket")
    }

    /// Where a daemon that a client started writes its log.
    pub fn log(&self) -> PathBuf {
        self.daemon_file("log")
    }

    /// Where `amdc build` notes what it wrote.
    #[doc(hidden)]
    pub fn ledgers(&self) -> PathBuf {
        self.directory.join("ledgers")
    }

    /// Where this user's key to the daemon's notes is kept, out of other users' reach.
    #[doc(hidden)]
    pub fn secret(&self) -> io::Result<PathBuf> {
        files::make_private(&self.directory.join("daemon")).map(|()| self.directory.join("daemon/secret"))
    }

    /// Starts `program` as the daemon unless one runs, and returns when it serves.
    pub fn start_daemon(&self, program: &Path) -> Result<(), Error> {
        self.start_for(Purpose::OwnWork, program)
    }

    #[doc(hidden)]
    pub fn start_for(&self, purpose: Purpose, program: &Path) -> Result<(), Error> {
        let failed = |error: io::Error| match error.kind() {
            ErrorKind::TimedOut => Error::Unresponsive,
            _ => Error::Start(format!("{}: {error}", self.directory.display())),
        };
        let deadline = Instant::now() + START_TIME;
        // Clients that race queue here, and all but the first find a daemon.
        let _turn = self.lock_unless("start.lock", deadline, || self.is_listening()).map_err(failed)?;
        if self.is_listening() {
            return Ok(());
        }
        let log = File::options().create(true).read(true).append(true).open(self.log()).map_err(failed)?;
        if log.metadata().map_err(failed)?.len() > LOG_LIMIT {
            File::create(self.log()).map_err(failed)?;
        }
        let mut command = Command::new(program);
        // An empty variable counts as unset, but the daemon's flags would take it for a value.
        for (name, value) in std::env::vars_os() {
            if value.is_empty() && name.as_encoded_bytes().starts_with(b"AMDC_") {
                command.env_remove(name);
            }
        }
        command
            .args(["daemon", "run", "--detached"])
            .args(self.beside.is_some().then_some("--beside"))
            .args((purpose == Purpose::AllClients).then_some("--for-all"))
            .env("AMDC_CACHE_DIR", &self.directory);
        let (output, wait_for_end) = process::start_daemon(command, log)
            .map_err(|error| Error::Start(format!("{}: {error}", program.display())))?;
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || {
            let _ = sender.send(BufReader::new(output).lines().next().and_then(Result::ok));
            // A caller that lives long must not gather zombies.
            wait_for_end();
        });
        match answer.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Some(line)) if line == READY => Ok(()),
            Ok(Some(cause)) => Err(Error::Start(cause)),
            Ok(None) => Err(Error::Start(format!("it exited; see {}", self.log().display()))),
            Err(_) => Err(Error::Unresponsive),
        }
    }

    /// Stops the daemons of all builds, and returns when they have flushed the store and gone. False if none was running.
    pub fn stop_daemon(&self) -> Result<bool, Error> {
        let entries = fs::read_dir(self.directory.join("daemon")).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok()).map(Some).chain([None]);
        // One that is frozen does not keep the others running.
        let results: Vec<_> = names.map(|beside| Self { directory: self.directory.clone(), beside }.stop()).collect();
        results.into_iter().try_fold(false, |any, was_running| Ok(was_running? || any))
    }

    /// Stops this daemon alone.
    #[doc(hidden)]
    pub fn stop(&self) -> Result<bool, Error> {
        let failed = |error: io::Error| match error.kind() {
            ErrorKind::TimedOut => Error::Unresponsive,
            _ => Error::Connection(format!("{}: {error}", self.directory.display())),
        };
        if !self.daemon_file("run.lock").exists() {
            return Ok(false);
        }
        let socket_time = || fs::metadata(self.socket()).and_then(|found| found.modified()).ok();
        let old_time = socket_time();
        let was_running = match Client::connect(self).and_then(Client::shut_down) {
            Ok(()) | Err(Error::Connection(_)) => true,
            Err(Error::NotRunning) => false,
            Err(error) => return Err(error),
        };
        // It has gone when its lock is free, or when a later daemon has that and listens.
        let deadline = Instant::now() + STOP_TIME;
        let is_replaced = || socket_time().is_some_and(|time| Some(time) != old_time);
        self.lock_unless("run.lock", deadline, is_replaced).map_err(failed)?;
        Ok(was_running)
    }

    /// Lets the first daemon's socket lead to this one's, if there is no first daemon.
    #[doc(hidden)]
    pub fn stand_in_for_first(&self) -> io::Result<()> {
        let first = Self::new(&self.directory);
        if let Some(name) = &self.beside
            && let Some(_vacancy) = first.lock_unless("run.lock", Instant::now(), || true)?
            && !first.is_listening()
        {
            socket::redirect(&first.socket(), &Path::new(name).join("socket"))?;
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn is_listening(&self) -> bool {
        matches!(crate::client::connect_to(&self.socket()), Ok(_) | Err(Error::Unresponsive))
    }

    /// For the daemon: takes its place, for as long as the returned file is open.
    #[doc(hidden)]
    pub fn claim(&self) -> io::Result<File> {
        // A holder that does not listen is on its way in or out.
        let lock = self.lock_unless("run.lock", Instant::now() + STOP_TIME, || self.is_listening())?;
        lock.ok_or_else(|| io::Error::new(ErrorKind::AddrInUse, "a daemon is already running there"))
    }

    /// For the daemon, once it has claimed its place.
    #[doc(hidden)]
    pub fn listen(&self) -> io::Result<socket::Connections> {
        socket::listen(&self.socket())
    }

    /// Waits for a lock in the daemon's directory, unless that becomes needless. Its holder may be frozen.
    fn lock_unless(&self, name: &str, deadline: Instant, is_needless: impl Fn() -> bool) -> io::Result<Option<File>> {
        files::make_private(&self.directory.join("daemon"))?;
        fs::create_dir_all(self.daemon_file(""))?;
        let lock = File::options().create(true).read(true).append(true).open(self.daemon_file(name))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if is_needless() => return Ok(None),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(io::Error::new(ErrorKind::TimedOut, format!("another process keeps {name}")));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_INTERVAL),
            }
        }
    }
}

/// For a daemon that a client started: tells that client how starting went.
pub fn answer_starter(failure: Option<&str>) {
    let _ = writeln!(io::stdout(), "{}", failure.unwrap_or(READY));
}
