//! All that is particular to Unix: the daemon's socket, locks and signals, starting it detached, and its own binary.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use hyper_util::rt::TokioIo;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::{Channel, Endpoint};

use crate::{Client, Error};

/// The shortest `sun_path` among Unix systems, less its terminator.
const SOCKET_NAME_LIMIT: usize = 103;
const READY: &str = "ready";
const LOG_LIMIT: u64 = 1 << 20;

/// A cache directory, which holds one store and has at most one daemon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    directory: PathBuf,
}

impl Home {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        let directory = directory.into();
        Self { directory: std::path::absolute(&directory).unwrap_or(directory) }
    }

    /// `AMDC_CACHE_DIR`, or else `amdc` in the user's cache directory.
    pub fn from_env() -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let directory = variable("AMDC_CACHE_DIR").or_else(|| Some(user_cache()?.join("amdc")));
        directory.map(Self::new).ok_or_else(|| Error::Start("there is no home directory; set AMDC_CACHE_DIR".into()))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.join("daemon/socket")
    }

    /// Where a daemon that a client started writes its log.
    pub fn log(&self) -> PathBuf {
        self.directory.join("daemon/log")
    }

    /// Where `amdc build` notes what it wrote.
    #[doc(hidden)]
    pub fn ledgers(&self) -> PathBuf {
        self.directory.join("ledgers")
    }

    /// Starts `program` as the daemon unless one runs, and returns when it serves.
    pub fn start_daemon(&self, program: &Path) -> Result<(), Error> {
        let failed = |error: io::Error| Error::Start(format!("{}: {error}", self.directory.display()));
        // Clients that race queue here, and all but the first find a daemon.
        let turn = self.lock_file("start.lock").map_err(failed)?;
        turn.lock().map_err(failed)?;
        if connect(&self.socket()).is_ok() {
            return Ok(());
        }
        let log = File::options().create(true).append(true).open(self.log()).map_err(failed)?;
        if log.metadata().map_err(failed)?.len() > LOG_LIMIT {
            log.set_len(0).map_err(failed)?;
        }
        // A build tool waits for every holder of its pipes, such as make's job server, so the daemon must inherit none.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        let mut command = Command::new(program);
        // An empty variable counts as unset, but the daemon's flags would take it for a value.
        for (name, value) in std::env::vars_os() {
            if value.is_empty() && name.as_encoded_bytes().starts_with(b"AMDC_") {
                command.env_remove(name);
            }
        }
        let mut daemon = command
            .args(["daemon", "run", "--detached"])
            .env("AMDC_CACHE_DIR", &self.directory)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .map_err(|error| Error::Start(format!("{}: {error}", program.display())))?;
        let answer = daemon.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next()?.ok());
        // A caller that lives long must not gather zombies.
        std::thread::spawn(move || daemon.wait());
        match answer {
            Some(line) if line == READY => Ok(()),
            Some(cause) => Err(Error::Start(cause)),
            None => Err(Error::Start(format!("it exited; see {}", self.log().display()))),
        }
    }

    /// Stops the daemon, and returns when it has flushed its store and gone. False if none was running.
    pub fn stop_daemon(&self) -> Result<bool, Error> {
        let failed = |error: io::Error| Error::Connection(format!("{}: {error}", self.directory.display()));
        if !self.socket().with_file_name("run.lock").exists() {
            return Ok(false);
        }
        // Holding the turn keeps a new daemon from taking the lock that is awaited below.
        let turn = self.lock_file("start.lock").map_err(failed)?;
        turn.lock().map_err(failed)?;
        let was_running = match Client::connect(self).and_then(Client::shut_down) {
            Ok(()) | Err(Error::Connection(_)) => true,
            Err(Error::NotRunning) => false,
            Err(error) => return Err(error),
        };
        self.lock_file("run.lock").and_then(|lock| lock.lock()).map_err(failed)?;
        Ok(was_running)
    }

    /// For the daemon: takes the directory, for as long as the returned file is open.
    #[doc(hidden)]
    pub fn claim(&self) -> io::Result<File> {
        let lock = self.lock_file("run.lock")?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if connect(&self.socket()).is_ok() => {
                    return Err(io::Error::new(ErrorKind::AddrInUse, "a daemon is already running there"));
                }
                // The holder is on its way in or out.
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    /// For the daemon, once it has claimed the directory.
    #[doc(hidden)]
    pub fn listen(&self) -> io::Result<UnixListenerStream> {
        let _ = fs::remove_file(self.socket());
        let listener = with_short_name(&self.socket(), |path| UnixListener::bind(path))?;
        fs::set_permissions(self.socket(), fs::Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        tokio::net::UnixListener::from_std(listener).map(UnixListenerStream::new)
    }

    /// Opens a lock file in the daemon's directory, which only its owner may enter.
    fn lock_file(&self, name: &str) -> io::Result<File> {
        let private = self.directory.join("daemon");
        DirBuilder::new().recursive(true).mode(0o700).create(&private)?;
        let found = fs::metadata(&private)?;
        if found.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        if found.mode() & 0o077 != 0 {
            fs::set_permissions(&private, fs::Permissions::from_mode(0o700))?;
        }
        File::options().create(true).append(true).open(private.join(name))
    }
}

/// For a daemon that a client started: leaves that client's session and working directory.
pub(crate) fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    std::env::set_current_dir("/")
}

/// For a daemon that a client started: tells that client how starting went.
pub(crate) fn answer_starter(failure: Option<&str>) {
    let _ = writeln!(io::stdout(), "{}", failure.unwrap_or(READY));
}

pub(crate) fn connect(path: &Path) -> Result<UnixStream, Error> {
    with_short_name(path, |path| UnixStream::connect(path)).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::ConnectionRefused => Error::NotRunning,
        _ => Error::Connection(format!("{}: {error}", path.display())),
    })
}

pub(crate) fn into_async(stream: UnixStream) -> io::Result<tokio::net::UnixStream> {
    stream.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(stream)
}

/// What changes whenever a regular file's content does, even if its time of modification is set back.
pub(crate) struct Fingerprint {
    pub bytes: Vec<u8>,
    changed: Duration,
}

impl Fingerprint {
    pub fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let changed = Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32);
        let parts =
            [found.len(), found.ino(), found.mtime() as u64, found.mtime_nsec() as u64, changed.as_nanos() as u64];
        Some(Self { bytes: parts.map(u64::to_le_bytes).concat(), changed })
    }

    /// Whether the file system's clock had moved on by then. Some count only in pairs of seconds.
    pub fn is_settled(&self, then: SystemTime) -> bool {
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 2000 } else { 20 });
        SystemTime::UNIX_EPOCH + self.changed + tick < then
    }
}

/// A channel to a socket, which connects when it is first used.
pub fn lazy_channel(endpoint: Endpoint, path: PathBuf) -> Channel {
    endpoint.connect_with_connector_lazy(tower::service_fn(move |_| {
        let stream = with_short_name(&path, |path| UnixStream::connect(path));
        std::future::ready(stream.and_then(into_async).map(TokioIo::new))
    }))
}

/// Ends, with the cause, when the process is told to stop.
pub fn stop_signal() -> io::Result<impl Future<Output = &'static str>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "terminated",
            _ = interrupt.recv() => "interrupted",
        }
    })
}

/// The usual soft limit is below the daemon's own on connections.
pub fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// What this program needs to run on a machine that has nothing installed.
pub struct Image {
    /// The name of each file in the image's directory, and where it is here.
    pub files: Vec<(String, PathBuf)>,
    /// The start of a command line that runs it.
    pub launcher: Vec<String>,
}

pub fn own_image(directory: &str) -> io::Result<Image> {
    // This path leads to the running program even after an upgrade has replaced its file.
    let program = PathBuf::from("/proc/self/exe");
    // The loader lists its libraries instead of running the program. A static program has none, and just runs.
    let listed = Command::new(&program)
        .arg("--version")
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .env_remove("LD_PRELOAD")
        .output()?;
    let mut image = Image { files: vec![("amdc".into(), program)], launcher: Vec::new() };
    for (line, _address) in
        String::from_utf8_lossy(&listed.stdout).lines().filter_map(|line| line.trim().rsplit_once(" ("))
    {
        match line.split_once(" => ") {
            Some((name, path)) if !name.contains('/') => image.files.push((name.into(), path.into())),
            loader if line.starts_with('/') => {
                image.files.push(("loader".into(), loader.map_or(line, |(_, path)| path).into()));
                image.launcher = vec![format!("{directory}/loader"), "--library-path".into(), directory.into()];
            }
            _ => {}
        }
    }
    image.launcher.push(format!("{directory}/amdc"));
    Ok(image)
}

/// A path too long for a socket's address is reached through a descriptor of its directory.
fn with_short_name<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if path.as_os_str().len() > SOCKET_NAME_LIMIT => {
            let directory = File::open(parent)?;
            open(&Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name))
        }
        _ => open(path),
    }
}
