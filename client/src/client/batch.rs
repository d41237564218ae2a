//! One `Compile` call: which jobs are asked for by their digests, and which are sent.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use amdc_proto::v1::CompileRequest;
use amdc_proto::v1::compile_request::Source;
use bytes::Bytes;
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{ReceiverStream, UnboundedReceiverStream};
use tonic::Streaming;

use super::Client;
use crate::{CompileResponse, Error, Job};

/// A batch stops asking ahead once the daemon may want this much source from it.
const READ_AHEAD_BYTES: usize = 64 << 20;
/// A daemon on this machine that has lacked so many files in a row is sent the next ones unasked, until it has one.
const COLD_MISSES: usize = 4;

/// The responses of [`Client::compile`].
pub struct Batch<'a> {
    client: &'a mut Client,
    jobs: &'a [Job],
    next_job: usize,
    /// The size of each unanswered job's source. A miss reads it again, which costs less than the memory to keep it.
    in_flight: HashMap<u64, usize>,
    bytes_in_flight: usize,
    last_tree: Option<blake3::Hash>,
    /// Those that came with a request for content, which the caller never sees.
    warnings: BTreeSet<String>,
    requests: mpsc::UnboundedSender<CompileRequest>,
    /// The jobs whose content the daemon wants. Each is read once the transport has room for it.
    missed: VecDeque<usize>,
    contents: mpsc::Sender<CompileRequest>,
    call: Call,
    /// None where sending a file costs much more than reading and hashing it once more.
    luck: Option<Luck>,
}

/// What the answers so far say of the daemon's cache.
#[derive(Default)]
struct Luck {
    hits: usize,
    misses_in_a_row: usize,
    /// The files whose digests have no answer yet.
    questions: HashSet<u64>,
}

impl Luck {
    fn is_cold(&self) -> bool {
        self.misses_in_a_row >= COLD_MISSES
    }

    /// A few files tell whether the others are worth asking for.
    fn should_wait(&self) -> bool {
        self.questions.len() >= COLD_MISSES + 2 * self.hits
    }

    fn note(&mut self, response: &CompileResponse) {
        self.questions.remove(&response.id);
        if response.source_needed {
            self.misses_in_a_row += 1;
        } else if response.stages.iter().all(|count| count.computed == 0) {
            (self.hits, self.misses_in_a_row) = (self.hits + 1, 0);
        }
    }
}

enum Call {
    Unopened(mpsc::UnboundedReceiver<CompileRequest>, mpsc::Receiver<CompileRequest>),
    Open(Box<Streaming<CompileResponse>>),
    Failed,
}

enum Event {
    Response(Box<CompileResponse>),
    Room(mpsc::OwnedPermit<CompileRequest>),
}

impl<'a> Batch<'a> {
    pub(super) fn new(client: &'a mut Client, jobs: &'a [Job]) -> Self {
        let ((requests, first_attempts), (contents, second_attempts)) = (mpsc::unbounded_channel(), mpsc::channel(1));
        let is_all_local = client.runtime.probed.is_some() && client.remote.is_empty();
        Batch {
            client,
            jobs,
            next_job: 0,
            in_flight: HashMap::new(),
            bytes_in_flight: 0,
            last_tree: None,
            warnings: BTreeSet::new(),
            requests,
            missed: VecDeque::new(),
            contents,
            call: Call::Unopened(first_attempts, second_attempts),
            luck: is_all_local.then(Luck::default),
        }
    }

    /// Begins as many jobs as the limits allow. The error is the response for one that cannot be read.
    fn begin_jobs(&mut self) -> Result<(), Box<CompileResponse>> {
        while let Some(job) = self.jobs.get(self.next_job)
            && self.in_flight.len() < self.client.max_in_flight
            && self.bytes_in_flight < READ_AHEAD_BYTES
        {
            let (index, luck) = (self.next_job, self.luck.as_ref().filter(|_| job.tree_digest().is_none()));
            let is_unasked = luck.is_some_and(Luck::is_cold);
            let must_wait = if is_unasked { !self.missed.is_empty() } else { luck.is_some_and(Luck::should_wait) };
            if must_wait {
                break;
            }
            self.next_job += 1;
            if is_unasked {
                self.in_flight.insert(index as u64, 0);
                self.missed.push_back(index);
            } else {
                self.ask_for(index)?;
            }
        }
        Ok(())
    }

    fn ask_for(&mut self, index: usize) -> Result<(), Box<CompileResponse>> {
        let mut request = self.request(index)?;
        // The daemon holds on to the last tree of a call, so a tree goes with the first job of a run.
        let (size, digest) = match (&request.source, self.jobs[index].tree_digest()) {
            (_, Some(digest)) if self.last_tree.replace(digest) == Some(digest) => (0, Some(digest)),
            (Some(Source::Content(content)), _) => {
                self.luck.iter_mut().for_each(|luck| _ = luck.questions.insert(request.id));
                (content.len(), Some(blake3::hash(content)))
            }
            _ => (request.encoded_len(), None),
        };
        self.bytes_in_flight += size;
        self.in_flight.insert(request.id, size);
        if let Some(digest) = digest {
            request.source = Some(Source::Digest(Bytes::copy_from_slice(digest.as_bytes())));
        }
        // A send fails only once the call has ended, and then the next receive says why.
        let _ = self.requests.send(request);
        Ok(())
    }

    fn advance(&mut self) -> Result<Option<CompileResponse>, Error> {
        loop {
            if let Err(unreadable) = self.begin_jobs() {
                return Ok(Some(*unreadable));
            } else if self.in_flight.is_empty() {
                return Ok(None);
            }
            let mut response = match self.next_event()? {
                Event::Response(response) => *response,
                Event::Room(room) => match self.missed.pop_front().map(|index| self.request(index)) {
                    Some(Err(unreadable)) => *unreadable,
                    Some(Ok(request)) => {
                        room.send(request);
                        continue;
                    }
                    None => continue,
                },
            };
            let unasked = || Error::Daemon("it answered a request that was not made".to_owned());
            let size = *self.in_flight.get(&response.id).ok_or_else(unasked)?;
            self.luck.iter_mut().for_each(|luck| luck.note(&response));
            if response.source_needed {
                self.warnings.extend(response.warnings);
                self.missed.push_back(response.id as usize);
                continue;
            }
            self.in_flight.remove(&response.id);
            self.bytes_in_flight -= size;
            response.warnings.extend(std::mem::take(&mut self.warnings));
            response.warnings.dedup();
            return Ok(Some(response));
        }
    }

    fn request(&self, index: usize) -> Result<CompileRequest, Box<CompileResponse>> {
        let mut request = self.jobs[index].request(index)?;
        request.required_compiler.clone_from(&self.client.required_compiler);
        request.remote.clone_from(&self.client.remote);
        request.required_remote.clone_from(&self.client.required_remote);
        Ok(request)
    }

    fn next_event(&mut self) -> Result<Event, Error> {
        let Client { stub, runtime, deadline, .. } = self.client;
        let ended = || Error::Connection("it ended the call early".to_owned());
        runtime.block_on(async {
            let mut responses = match std::mem::replace(&mut self.call, Call::Failed) {
                Call::Unopened(requests, contents) => {
                    let all = UnboundedReceiverStream::new(requests).merge(ReceiverStream::new(contents));
                    let mut call = tonic::Request::new(all);
                    deadline.iter().for_each(|time| call.set_timeout(*time));
                    Box::new(stub.compile(call).await?.into_inner())
                }
                Call::Open(responses) => responses,
                Call::Failed => return Err(ended()),
            };
            let event = tokio::select! {
                biased;
                Ok(room) = self.contents.clone().reserve_owned(), if !self.missed.is_empty() => Event::Room(room),
                response = responses.message() => Event::Response(Box::new(response?.ok_or_else(ended)?)),
            };
            self.call = Call::Open(responses);
            Ok::<_, Error>(event)
        })
    }
}

impl Iterator for Batch<'_> {
    type Item = Result<(usize, CompileResponse), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if matches!(self.call, Call::Failed) {
            return None;
        }
        Some(self.advance().transpose()?.map(|response| (response.id as usize, response)))
    }
}
