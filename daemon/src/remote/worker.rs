//! What an action is given, and what it does with it.
//!
//! ```text
//! tool/amdc        this very binary, with its loader and libraries beside it unless it is static
//! requests         `CompileRequest`s, each after its length, whose sources are digests
//! sources/DIGEST
//! results          written by the action: for each request its outputs, or nothing if it failed
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::Arc;

use amdc_platform::process;
use amdc_proto::v1::{CompileRequest, compile_request};
use amdc_queries::{Source, compile_parts};
use bazel_remote_apis::build::bazel::remote::execution::v2::{self as api, Digest};
use prost::Message;

use super::blobs::Blobs;
use crate::wire;

pub const RESULTS: &str = "results";
const REQUESTS: &str = "requests";
const SOURCES: &str = "sources";
const TOOL: &str = "tool";

pub struct Tool {
    pub blobs: Blobs,
    directory: Digest,
    launcher: Vec<String>,
}

/// The protocol wants the names in order.
fn files(named: BTreeMap<String, Digest>, is_executable: bool) -> Vec<api::FileNode> {
    let file = |(name, digest)| api::FileNode { name, digest: Some(digest), is_executable, ..Default::default() };
    named.into_iter().map(file).collect()
}

impl Tool {
    pub fn read() -> io::Result<Self> {
        let (image, mut blobs) = (process::own_image(TOOL)?, Blobs::default());
        let read = |(name, path)| Ok((name, blobs.add(Arc::new(std::fs::read(path)?))));
        let files = files(image.files.into_iter().map(read).collect::<io::Result<_>>()?, true);
        let directory = blobs.add_message(&api::Directory { files, ..Default::default() });
        Ok(Self { blobs, directory, launcher: image.launcher })
    }

    pub fn command_line(&self) -> Vec<String> {
        [&self.launcher[..], &["daemon".into(), "work".into()]].concat()
    }

    pub fn input_root<'a>(
        &self,
        batch: impl Iterator<Item = (&'a CompileRequest, &'a Source)>,
        blobs: &mut Blobs,
    ) -> Digest {
        let (mut requests, mut sources) = (Vec::new(), BTreeMap::new());
        for (request, source) in batch {
            let mut request = request.clone();
            request.source = Some(compile_request::Source::Digest(source.digest().as_bytes().to_vec().into()));
            requests.extend(request.encode_length_delimited_to_vec());
            sources.entry(source.digest().to_string()).or_insert_with(|| blobs.add(Arc::new(source.bytes().to_vec())));
        }
        let sources = blobs.add_message(&api::Directory { files: files(sources, false), ..Default::default() });
        let node = |(name, digest): (&str, Digest)| api::DirectoryNode { name: name.into(), digest: Some(digest) };
        let root = api::Directory {
            files: files([(REQUESTS.into(), blobs.add(Arc::new(requests)))].into(), false),
            directories: [(SOURCES, sources), (TOOL, self.directory.clone())].map(node).into(),
            ..Default::default()
        };
        blobs.add_message(&root)
    }
}

/// The action itself, in its input root.
pub fn work() -> Result<(), Box<dyn Error + Send + Sync>> {
    let (requests, mut results) = (std::fs::read(REQUESTS)?, Vec::new());
    let mut rest = &requests[..];
    while !rest.is_empty() {
        let wire::Request { mut job, input, .. } =
            wire::decode(CompileRequest::decode_length_delimited(&mut rest)?, 0, false)?;
        let source = std::fs::read(Path::new(SOURCES).join(input.digest().to_string()))?;
        // An action may be lost, and then its files are compiled where a crash costs only one.
        job.translator = Some(&amdc_glslang::InThisProcess);
        results.push(compile_parts(&job, &wire::source(source.into(), job.options.language)?));
    }
    Ok(std::fs::write(RESULTS, postcard::to_stdvec(&results)?)?)
}
