//! Between the API's messages and the pipeline's types.

use amdc_proto::SOURCE_LIMIT;
use amdc_proto::v1::{self as api, compile_request};
use amdc_queries::{
    Count, Digest, Emit, Explanation, Fault, Figures, Job, Language, Options, Output, PipelineState, Report, Severity,
    Source, TargetChoice, state,
};
use prost::Message;
use prost::bytes::Bytes;

use crate::front_end;

/// How much of a long line is sent on each side of a diagnostic's column.
const LINE_CONTEXT: usize = 160;
/// For the fields of a request other than its source.
pub const SETTINGS_LIMIT: usize = 1 << 20;
const LABEL_LIMIT: usize = 64;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What a response must repeat or include.
#[derive(Clone, Copy)]
pub struct Reply {
    pub id: u64,
    wants_figures: bool,
    wants_reflection: bool,
    pub wants_remote: bool,
}

pub struct Request {
    pub reply: Reply,
    pub job: Job,
    pub input: Input,
    pub checks_cache: bool,
    /// The request without its source, if a remote worker may compile it.
    pub for_workers: Option<api::CompileRequest>,
}

pub enum Input {
    Digest(Digest),
    Content(Source),
}

impl Input {
    pub fn source(&self) -> Option<&Source> {
        if let Self::Content(source) = self { Some(source) } else { None }
    }

    pub fn bytes(&self) -> &[u8] {
        self.source().map_or(&[], Source::bytes)
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Digest(digest) => *digest,
            Self::Content(source) => source.digest(),
        }
    }
}

impl Request {
    pub fn response(&self, report: Report) -> api::CompileResponse {
        self.reply.response(report, &self.input)
    }
}

pub fn decode(mut request: api::CompileRequest, batch: u64, may_share: bool) -> Result<Request, String> {
    let language = match api::Language::try_from(request.language) {
        Ok(api::Language::Unspecified | api::Language::LlvmIr) => Language::LlvmIr,
        Ok(api::Language::Mir) => Language::Mir,
        Ok(api::Language::Spirv) => Language::Spirv,
        Ok(api::Language::Assembly) => Language::Assembly,
        Ok(api::Language::Glsl) => Language::Glsl,
        _ => return Err(format!("language {} is unknown to this daemon", request.language)),
    };
    let input = match request.source.take() {
        Some(compile_request::Source::Content(content)) if content.len() > SOURCE_LIMIT => {
            return Err(format!("a source is limited to {} MiB", SOURCE_LIMIT >> 20));
        }
        Some(compile_request::Source::Content(content)) => Input::Content(source(content, language)?),
        Some(compile_request::Source::Tree(tree)) => Input::Content(front_end::source_of_tree(tree.to_source(), tree)?),
        Some(compile_request::Source::Digest(digest)) => {
            Input::Digest(Digest::from_slice(&digest).map_err(|_| "a digest has 32 bytes")?)
        }
        _ => return Err("the request has neither a digest nor content".to_owned()),
    };
    if request.encoded_len() > SETTINGS_LIMIT {
        return Err(format!("a request's targets and options are limited to {} KiB", SETTINGS_LIMIT >> 10));
    }
    let for_workers = (request.remote_execution && !request.check_cache).then(|| request.clone());
    let options = decode_options(language, request.options.unwrap_or_default())?;
    if request.label.len() > LABEL_LIMIT {
        return Err(format!("a label is limited to {LABEL_LIMIT} bytes"));
    }
    let job = Job {
        targets: if matches!(options.emit, Emit::Spirv | Emit::Dxil) {
            vec![TargetChoice::Unspecified]
        } else {
            TargetChoice::expand(&request.targets)?
        },
        options,
        label: request.label.into(),
        explain: request.explain,
        may_share,
        batch,
        translator: Some(&front_end::GLSLANG),
    };
    let wants_remote = request.remote_execution || !request.required_remote.is_empty();
    Ok(Request {
        reply: Reply {
            id: request.id,
            wants_figures: request.figures,
            wants_reflection: request.reflection,
            wants_remote,
        },
        checks_cache: request.check_cache,
        for_workers: for_workers.filter(|_| job.is_shared()),
        job,
        input,
    })
}

/// The inverse of [`Source::bytes`].
pub fn source(bytes: Bytes, language: Language) -> Result<Source, String> {
    match api::SourceTree::from_source(&bytes) {
        Some(tree) => front_end::source_of_tree(bytes.into(), tree),
        None if language == Language::Glsl => Ok(front_end::source_of_glsl(bytes.into())),
        None => Ok(Source::new(bytes)),
    }
}

fn decode_options(language: Language, given: api::Options) -> Result<Options, String> {
    let mut options = Options {
        language,
        glsl: (language == Language::Glsl).then(|| front_end::decode(&given)).transpose()?,
        entry: Some(given.entry).filter(|name| !name.is_empty()),
        specializations: given.specializations.into_iter().collect(),
        verifies_each: given.verify_each,
        code_object_version: match given.code_object_version {
            0 => None,
            version @ 4..=6 => Some(version as u8),
            version => return Err(format!("code object version {version} is not supported")),
        },
        pipeline: decode_pipeline(given.pipeline.unwrap_or_default())?,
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

fn decode_pipeline(given: api::PipelineState) -> Result<PipelineState, String> {
    let attribute = |api::VertexAttribute { location, binding, offset, format, instance_divisor, .. }| {
        state::VertexAttribute { location, binding, offset, format, instance_divisor }
    };
    let binding =
        |api::BindingLayout { set, binding, offset, stride, .. }| state::BindingLayout { set, binding, offset, stride };
    let stage = |api::StageOptions { entry, specializations, .. }| {
        let mut specializations = Vec::from_iter(specializations);
        specializations.sort();
        state::StageOptions { entry: Some(entry).filter(|name| !name.is_empty()), specializations }
    };
    let pipeline = PipelineState {
        vertex_attributes: given.vertex_attributes.into_iter().map(attribute).collect(),
        color_formats: given.color_formats,
        blending: given.blending,
        alpha_to_coverage: given.alpha_to_coverage,
        topology: given.topology,
        samples: given.samples,
        bindings: given.bindings.into_iter().map(binding).collect(),
        robust_access: given.robust_access,
        distances_to_fragment: given.distances_to_fragment,
        ids_to_fragment: given.ids_to_fragment,
        depth_only: given.depth_only,
        dual_source_blending: given.dual_source_blending,
        patch_control_points: given.patch_control_points,
        ray_recursion_depth: given.ray_recursion_depth,
        stages: given.stages.into_iter().map(stage).collect(),
    };
    pipeline.check().map(|()| pipeline)
}

impl Reply {
    pub fn source_needed(self) -> api::CompileResponse {
        let mut response = api::CompileResponse::default();
        (response.id, response.source_needed) = (self.id, true);
        response
    }

    fn response(self, report: Report, input: &Input) -> api::CompileResponse {
        let mut response = api::CompileResponse::default();
        (response.id, response.stages, response.shape) = (self.id, stage_counts(&report.counts), report.shape);
        response.front_end_cause = report.front_end_cause;
        response.explanations.extend(report.explanations.into_iter().map(|Explanation { function, counts, cause }| {
            let mut message = api::Explanation::default();
            (message.function, message.stages, message.cause) = (function, stage_counts(&counts), cause);
            message
        }));
        if self.wants_reflection
            && let Some(reflection) = report.result.iter().flatten().find_map(|output| output.reflection.as_ref())
        {
            response.reflection = serde_json::to_string(reflection).expect("a reflection is plain data");
        }
        match report.result.and_then(|outputs| outputs.into_iter().map(|output| self.output(output)).collect()) {
            Ok(outputs) => response.outputs = outputs,
            Err(faults) => response.diagnostics.extend(faults.into_iter().map(|fault| diagnostic(fault, input))),
        }
        response
    }

    fn output(self, made: Output) -> Result<api::Output, Vec<Fault>> {
        let mut output = api::Output::default();
        let peaks = if self.wants_figures { crate::peaks::of(&made.content) } else { Default::default() };
        for figures in if self.wants_figures { made.figures()? } else { Vec::new() } {
            let mut message = api::Figures::default();
            let numbers = figures.numbers();
            let named = Figures::NAMES.into_iter().zip(numbers);
            message.unknown = named.filter(|(_, number)| number.is_none()).map(|(name, _)| name.to_owned()).collect();
            [
                message.vgprs,
                message.sgprs,
                message.spills,
                message.scratch_bytes,
                message.lds_bytes,
                message.occupancy,
                message.code_bytes,
            ] = numbers.map(Option::unwrap_or_default);
            message.limited_by = figures.occupancy.map_or("", |(_, limit)| limit.name()).to_owned();
            (message.function, message.target) = (figures.function, figures.target.to_string());
            message.peak = peaks.get(&(message.target.clone(), message.function.clone())).cloned().unwrap_or_default();
            output.figures.push(message);
        }
        (output.target, output.extension, output.content) = (made.target, made.extension, made.content.into());
        Ok(output)
    }
}

pub fn stage_counts(counts: &[Count]) -> Vec<api::StageCount> {
    let encode = |count: &Count| {
        let mut message = api::StageCount::default();
        (message.stage, message.computed, message.reused) =
            (count.stage.name().to_owned(), count.computed, count.reused);
        message.duplicate = count.duplicate;
        message
    };
    counts.iter().map(encode).collect()
}

fn diagnostic(fault: Fault, input: &Input) -> api::Diagnostic {
    let source = match input.source().and_then(Source::tree) {
        Some(tree) => {
            tree.files.get(fault.file.as_ref().unwrap_or(&tree.path)).and_then(Option::as_deref).unwrap_or_default()
        }
        None => input.bytes(),
    };
    let mut message = api::Diagnostic::default();
    message.file = fault.file.unwrap_or_default();
    message.set_kind(match fault.diagnostic.severity {
        Severity::Invalid => api::DiagnosticKind::Invalid,
        Severity::Unsupported => api::DiagnosticKind::Unsupported,
        Severity::TooLarge => api::DiagnosticKind::TooLarge,
        Severity::Internal => api::DiagnosticKind::Internal,
    });
    message.message = fault.diagnostic.message;
    message.function = fault.function.unwrap_or_default();
    message.targets = fault.targets.iter().map(ToString::to_string).collect();
    if let Some((before, after)) = source.split_at_checked(fault.diagnostic.origin.offset as usize) {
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
