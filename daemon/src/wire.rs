//! Between the API's messages and the pipeline's types.

use amdc_proto::v1::{self as api, compile_request};
use amdc_queries::{Count, Digest, Fault, Job, Language, Options, Report, Severity, Source, TargetChoice};

/// How much of a long line is sent on each side of a diagnostic's column.
const LINE_CONTEXT: usize = 160;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Request {
    pub id: u64,
    pub job: Job,
    pub input: Input,
}

pub enum Input {
    Digest(Digest),
    Content(Source),
}

pub fn decode(request: api::CompileRequest) -> Result<Request, String> {
    let language = match api::Language::try_from(request.language) {
        Ok(api::Language::Unspecified | api::Language::LlvmIr) => Language::LlvmIr,
        Ok(api::Language::Mir) => Language::Mir,
        Ok(api::Language::Spirv) => Language::Spirv,
        Ok(api::Language::Assembly) => Language::Assembly,
        _ => return Err(format!("language {} is unknown to this daemon", request.language)),
    };
    let input = match request.source {
        Some(compile_request::Source::Content(content)) => Input::Content(Source::new(content.into())),
        Some(compile_request::Source::Digest(digest)) => {
            Input::Digest(Digest::from_slice(&digest).map_err(|_| "a digest has 32 bytes")?)
        }
        _ => return Err("the request has neither a digest nor content".to_owned()),
    };
    let options = decode_options(language, request.options.unwrap_or_default())?;
    Ok(Request { id: request.id, job: Job { targets: TargetChoice::expand(&request.targets)?, options }, input })
}

fn decode_options(language: Language, given: api::Options) -> Result<Options, String> {
    let mut options = Options {
        language,
        entry: Some(given.entry).filter(|name| !name.is_empty()),
        specializations: given.specializations.into_iter().collect(),
        code_object_version: match given.code_object_version {
            0 => None,
            version @ 4..=6 => Some(version as u8),
            version => return Err(format!("code object version {version} is not supported")),
        },
        ..Options::default()
    };
    options.specializations.sort();
    options.set_emit(&given.emit)?;
    given.features.iter().try_for_each(|feature| options.set_feature(feature))?;
    if given.wave_size != 0 {
        options.set_wave(given.wave_size)?;
    }
    if !given.triple.is_empty() {
        options.set_triple(&given.triple)?;
    }
    Ok(options)
}

pub fn source_needed(id: u64) -> api::CompileResponse {
    let mut response = api::CompileResponse::default();
    (response.id, response.source_needed) = (id, true);
    response
}

pub fn response(id: u64, report: Report, source: &[u8]) -> api::CompileResponse {
    let mut response = api::CompileResponse::default();
    (response.id, response.stages) = (id, stage_counts(&report.counts));
    match report.result {
        Ok(outputs) => response.outputs.extend(outputs.into_iter().map(|made| {
            let mut output = api::Output::default();
            (output.target, output.extension, output.content) = (made.target, made.extension, made.content.into());
            output
        })),
        Err(faults) => response.diagnostics.extend(faults.into_iter().map(|fault| diagnostic(fault, source))),
    }
    response
}

pub fn stage_counts(counts: &[Count]) -> Vec<api::StageCount> {
    let encode = |count: &Count| {
        let mut message = api::StageCount::default();
        (message.stage, message.computed, message.reused) =
            (count.stage.name().to_owned(), count.computed, count.reused);
        message
    };
    counts.iter().map(encode).collect()
}

fn diagnostic(fault: Fault, source: &[u8]) -> api::Diagnostic {
    let mut message = api::Diagnostic::default();
    message.set_kind(match fault.diagnostic.severity {
        Severity::Invalid => api::DiagnosticKind::Invalid,
        Severity::Unsupported => api::DiagnosticKind::Unsupported,
        Severity::TooLarge => api::DiagnosticKind::TooLarge,
        Severity::Internal => api::DiagnosticKind::Internal,
    });
    message.message = fault.diagnostic.message;
    message.function = fault.function.unwrap_or_default();
    message.targets = fault.targets.iter().map(ToString::to_string).collect();
    if let Some((before, after)) = source.split_at_checked(fault.diagnostic.origin.0 as usize) {
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let head = String::from_utf8_lossy(before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
        let tail =
            String::from_utf8_lossy(after.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default());
        message.line = before.iter().filter(|&&byte| byte == b'\n').count() as u32 + 1;
        message.column = head.chars().count() as u32 + 1;
        let head = &head[head.ceil_char_boundary(head.len().saturating_sub(LINE_CONTEXT))..];
        message.source_line = [head, &tail[..tail.floor_char_boundary(LINE_CONTEXT)]].concat();
        message.source_line_offset = head.len() as u32;
    }
    message
}
