//! One source file, and what to make of it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use amdc_proto::SOURCE_LIMIT;
use amdc_proto::v1::CompileRequest;
use amdc_proto::v1::compile_request::Source;
use bytes::Bytes;

use crate::{CompileResponse, Diagnostic, DiagnosticKind, Language, Options};

/// A source file with its targets and options.
#[derive(Debug, Clone)]
pub struct Job {
    input: Input,
    language: Language,
    targets: Vec<String>,
    options: Options,
    wants_figures: bool,
    wants_explanations: bool,
    wants_reflection: bool,
    checks_cache: bool,
    may_run_remotely: bool,
}

#[derive(Debug, Clone)]
enum Input {
    /// With the content, once read, if the file is a pipe: a batch that is sent again could not read it twice.
    File(PathBuf, Arc<OnceLock<Bytes>>),
    Memory(Bytes),
}

impl Job {
    /// The client reads the file when its turn comes; the daemon never sees the path. The extension gives the language.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let language = language_of(&path);
        Self::new(Input::File(path, Arc::default())).language(language)
    }

    pub fn memory(content: impl Into<Vec<u8>>) -> Self {
        Self::new(Input::Memory(content.into().into()))
    }

    fn new(input: Input) -> Self {
        Self {
            input,
            language: Language::Unspecified,
            targets: Vec::new(),
            options: Options::default(),
            wants_figures: false,
            wants_explanations: false,
            wants_reflection: false,
            checks_cache: false,
            may_run_remotely: false,
        }
    }

    pub fn language(self, language: Language) -> Self {
        Self { language, ..self }
    }

    /// Processors, target ids, families or `all`.
    pub fn targets(self, targets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { targets: targets.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Asks for each output's [`Figures`](crate::Figures).
    pub fn figures(self, wants_figures: bool) -> Self {
        Self { wants_figures, ..self }
    }

    /// Asks for an [`Explanation`](crate::Explanation) of each function.
    pub fn explain(self, wants_explanations: bool) -> Self {
        Self { wants_explanations, ..self }
    }

    /// Asks for the response's `reflection`, which SPIR-V has.
    pub fn reflection(self, wants_reflection: bool) -> Self {
        Self { wants_reflection, ..self }
    }

    /// Also compiles without the cache, and gives an internal error if the results differ.
    pub fn check_cache(self, checks_cache: bool) -> Self {
        Self { checks_cache, ..self }
    }

    /// Lets the workers of the daemon's Remote Execution server compile it.
    pub fn remote_execution(self, may_run_remotely: bool) -> Self {
        Self { may_run_remotely, ..self }
    }

    /// The request that carries the source, or the response for a source that cannot be read.
    #[doc(hidden)]
    pub fn request(&self, id: usize) -> Result<CompileRequest, Box<CompileResponse>> {
        let content = self.read().map_err(|error| {
            let mut diagnostic = Diagnostic::default();
            let too_large = error.kind() == io::ErrorKind::FileTooLarge;
            diagnostic.set_kind(if too_large { DiagnosticKind::TooLarge } else { DiagnosticKind::Invalid });
            diagnostic.message = format!("cannot read the file: {error}");
            let mut response = CompileResponse::default();
            response.id = id as u64;
            response.diagnostics.push(diagnostic);
            Box::new(response)
        })?;
        let mut request = self.settings();
        (request.id, request.source) = (id as u64, Some(Source::Content(content)));
        if let Some(Ok(path)) = self.path().map(std::path::absolute) {
            request.label = Bytes::copy_from_slice(blake3::hash(path.as_os_str().as_encoded_bytes()).as_bytes());
        }
        Ok(request)
    }

    /// The request without its id, source or label.
    pub(crate) fn settings(&self) -> CompileRequest {
        let mut request = CompileRequest::default();
        request.set_language(self.language);
        request.targets.clone_from(&self.targets);
        request.options = Some(self.options.clone());
        (request.figures, request.explain) = (self.wants_figures, self.wants_explanations);
        request.reflection = self.wants_reflection;
        (request.check_cache, request.remote_execution) = (self.checks_cache, self.may_run_remotely);
        request
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Input::File(path, _) = &self.input { Some(path) } else { None }
    }

    fn read(&self) -> io::Result<Bytes> {
        let check = |size: u64| {
            let cause = || format!("it is larger than the limit of {} MiB", SOURCE_LIMIT >> 20);
            if size > SOURCE_LIMIT as u64 {
                Err(io::Error::new(io::ErrorKind::FileTooLarge, cause()))
            } else {
                Ok(size)
            }
        };
        let content = match &self.input {
            Input::Memory(content) => content.clone(),
            Input::File(_, piped) if let Some(content) = piped.get() => content.clone(),
            Input::File(path, piped) => {
                let file = File::open(path)?;
                let found = file.metadata()?;
                let mut content = Vec::with_capacity(check(found.len())? as usize + 1);
                file.take(SOURCE_LIMIT as u64 + 1).read_to_end(&mut content)?;
                if found.is_file() { content.into() } else { piped.get_or_init(|| content.into()).clone() }
            }
        };
        check(content.len() as u64).map(|_| content)
    }
}

pub(crate) fn language_of(path: &Path) -> Language {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("ll" | "bc") => Language::LlvmIr,
        Some("mir") => Language::Mir,
        Some("spv") => Language::Spirv,
        Some("s" | "asm") => Language::Assembly,
        _ => Language::Unspecified,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_pipe_gives_its_content_to_every_attempt() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"define").unwrap();
        drop(writer);
        let job = Job::file(format!("/dev/fd/{}", reader.as_raw_fd()));
        assert_eq!([job.read().unwrap(), job.read().unwrap()], ["define"; 2]);
    }
}
