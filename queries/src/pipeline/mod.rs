//! Asks for the stages of one file, for all of its functions and targets.

mod assembly;
mod back_end;
mod bodies;
mod direct;
mod front_end;
mod parse;
mod shaders;
mod simplify;
mod snapshot;

use std::fmt::Write;

use amdc_ir::shader::Needs;
use amdc_ir::{Diagnostic, Interface, Origin, Os};
pub use amdc_link::verify;
use amdc_machine::Code;
use amdc_middle::resolve::{Outline, Resolution, ResolveOptions, Resolved, resolve};
use amdc_target::{Generation, PROCESSORS, Processor, Setting, StageTraits, Target};
use bytes::Bytes;
use rayon::prelude::*;
use serde::Serialize;

pub use self::front_end::TranslatorLost;
use self::parse::Parsed;
use self::simplify::Simplified;
pub use self::snapshot::module_after;
use crate::database::Input;
use crate::history::bodies_key;
use crate::item::Item;
use crate::job::wave_size;
use crate::outputs::{self, Outputs};
use crate::runner::Runner;
use crate::share::Sharing;
use crate::{Emit, Fault, Job, Language, Options, Outcome, Output, Source, Stage, TargetChoice, graph};

/// What the graph's queries of whole files take.
pub mod inputs {
    pub use super::assembly::Assemble;
    pub use super::front_end::{Check, Preprocess, Slicing, Translate, TranslateWhole};
    pub use super::parse::Parse;
    pub use super::shaders::Surveying;
    pub use super::simplify::Simplify;
    pub use super::{Link, Resolve};
}

/// The most faults that one file reports.
const FAULT_LIMIT: usize = 20;

pub fn alone(diagnostic: Diagnostic) -> Vec<Fault> {
    vec![diagnostic.into()]
}

/// A target, with the position of its choice in the job.
type Chosen = (usize, Target);

/// A diagnostic, and the positions of the targets that it is for.
type Failure = (Diagnostic, Vec<usize>);

/// What one function comes to for one target.
#[derive(Clone)]
enum Product {
    Code(Item<Code>),
    /// The result of the stage that was asked for.
    Text(String),
}

pub fn compile(runner: &Runner, job: &Job, source: &Source) -> Result<Outputs, Vec<Fault>> {
    match &job.options.glsl {
        Some(glsl) => compile_glsl(runner, job, front_end::spirv_of(runner, job, glsl, source)?),
        None if job.options.language == Language::Assembly => assembly::compile(runner, job, source),
        None if source.tree().is_some() => Err(alone(Diagnostic::invalid("only GLSL and assembly come with includes"))),
        None => compile_module(runner, job, source.item(runner)),
    }
}

/// Most edits leave most permutations' SPIR-V as it was, and then its outputs stand.
fn compile_glsl(runner: &Runner, job: &Job, spirv: Item<Bytes>) -> Result<Outputs, Vec<Fault>> {
    let job = Job { options: Options { language: Language::Spirv, glsl: None, ..job.options.clone() }, ..job.clone() };
    let kept = runner.store().zip(spirv.digest());
    if let Some(outputs) = kept.and_then(|(store, digest)| Outputs::recall(store, &job, &digest)) {
        let is_fresh = kept.is_some_and(|(_, digest)| runner.was_made_in_batch(&job, &digest));
        runner.counters.ask(Stage::Link, outputs.items.iter().flatten().count(), is_fresh);
        spirv.release();
        return Ok(outputs);
    }
    // A position in the SPIR-V is none in the source.
    let unplaced = |fault: Fault| Fault { diagnostic: fault.diagnostic.at(Origin::UNKNOWN), ..fault };
    let outputs = compile_module(runner, &job, spirv.clone());
    spirv.release();
    let outputs = outputs.map_err(|faults| Vec::from_iter(faults.into_iter().map(unplaced)))?;
    if let Some((_, digest)) = kept {
        runner.record_outputs(&job, &digest, &outputs);
    }
    Ok(outputs)
}

/// SPIR-V or DXIL as it is, with its reflection if the back end can read it.
fn module_outputs(runner: &Runner, job: &Job, source: Item<Bytes>) -> Outcome<Outputs> {
    let content = source.get()?;
    let (kind, extension) = match job.options.emit {
        Emit::Dxil if amdc_dxil::is_container(&content) => ("dxil", "dxil"),
        Emit::Dxil => return Err(Diagnostic::unsupported("only what dxc makes can be emitted as DXIL")),
        _ if amdc_spirv::is_spirv(&content) => ("spirv", "spv"),
        _ => return Err(Diagnostic::unsupported("only shaders can be emitted as SPIR-V")),
    };
    let reflection =
        parse::parse(runner, &job.options, source, false).ok().and_then(|mut parsed| parsed.reflection.take());
    let output = Output::new(kind, extension, content.to_vec());
    let item = match runner.store() {
        Some(store) => outputs::keep(store, output),
        None => Item::Plain(output.into()),
    };
    Ok(Outputs { items: vec![Some(item); job.targets.len()], reflection })
}

fn compile_module(runner: &Runner, job: &Job, source: Item<Bytes>) -> Result<Outputs, Vec<Fault>> {
    let options = &job.options;
    if matches!(options.emit, Emit::Spirv | Emit::Dxil) {
        return module_outputs(runner, job, source).map_err(alone);
    }
    let digest = source.digest();
    let parsed = parse::parse(runner, options, source.clone(), false).map_err(alone)?;
    if let Some((session, digest)) = runner.session.as_ref().zip(digest) {
        session.shelf.store.put_record(&bodies_key(&digest), crate::encode(&parsed.body_digests()));
    }
    let os = options.os.or(parsed.interface.os).unwrap_or(options.default_os);
    if options.emit == Emit::Bundle && os != Os::Hsa {
        return Err(alone(Diagnostic::unsupported("a bundle holds HSA code objects, and the triple is not amdhsa")));
    }
    let targets = suitable_targets(job, os, Some(&parsed)).map_err(alone)?;
    let has_geometry = parsed.interface.stage_setup.as_ref().is_some_and(|setup| setup.needs.contains(Needs::GEOMETRY));
    let (of_gfx9, others): (Vec<Chosen>, Vec<Chosen>) =
        targets.iter().partition(|(_, target)| has_geometry && target.processor.generation() == Generation::Gfx9);
    let mut items = vec![None; job.targets.len()];
    if !of_gfx9.is_empty() {
        let parsed = parse::parse(runner, options, source, true).map_err(alone)?;
        compile_parsed(runner, options, &parsed, os, &of_gfx9, &mut items)?;
    }
    if !others.is_empty() {
        compile_parsed(runner, options, &parsed, os, &others, &mut items)?;
    }
    let is_text = matches!(options.emit, Emit::Stage(_));
    Ok(Outputs { items, reflection: if is_text { None } else { parsed.reflection.clone() } })
}

fn compile_parsed(
    runner: &Runner,
    options: &Options,
    parsed: &Parsed,
    os: Os,
    targets: &[Chosen],
    outputs: &mut [Option<Item<Output>>],
) -> Result<(), Vec<Fault>> {
    let mut print_for_all = |stage: Stage, text: String| {
        for &(choice, target) in targets {
            outputs[choice] = Some(text_output(target, stage.name(), text.clone()));
        }
        Ok(())
    };
    if options.emit == Emit::Stage(Stage::Parse) {
        return print_for_all(Stage::Parse, parsed.print().map_err(alone)?);
    }
    let simplified = simplify::simplify(runner, parsed).map_err(alone)?;
    if options.emit == Emit::Stage(Stage::Simplify) {
        return print_for_all(Stage::Simplify, simplified.print(parsed).map_err(alone)?);
    }

    let version = options.code_object_version.or(parsed.interface.code_object_version).unwrap_or(5);
    if !(4..=6).contains(&version) {
        return Err(alone(Diagnostic::unsupported(format!("code object version {version} is not supported"))));
    }
    let version_of = |(_, target): &Chosen| if target.processor.is_generic() { 6 } else { version };
    let module = Compilation { runner, options, parsed, simplified: &simplified };
    for code_object_version in version..=6 {
        let targets: Vec<_> =
            targets.iter().copied().filter(|chosen| version_of(chosen) == code_object_version).collect();
        if !targets.is_empty() {
            let made = module.finish(
                ResolveOptions { os, code_object_version, entry: parsed.entry, features: options.features },
                &targets,
            )?;
            for (&(choice, _), output) in targets.iter().zip(made) {
                outputs[choice] = Some(output);
            }
        }
    }
    Ok(())
}

fn suitable_targets(job: &Job, os: Os, parsed: Option<&Parsed>) -> Outcome<Vec<Chosen>> {
    let options = &job.options;
    let needs_wave32 =
        options.wave.map_or(parsed.is_some_and(|parsed| parsed.asks_for_wave32), |wave| wave.lanes() == 32);
    let is_vulkan = parsed.is_some_and(|parsed| parsed.reflection.is_some());
    let obstacle = |target: Target| match target.processor {
        processor if os == Os::Hsa && !processor.supports_hsa() => Some(format!("{target} cannot run HSA code")),
        processor if is_vulkan && processor.generation() < Generation::Gfx9 => {
            Some(format!("shaders are compiled for GFX9 and later, and {target} is older"))
        }
        processor if is_vulkan && os != Os::Hsa && !processor.has_graphics() => Some(format!(
            "{target} has no graphics; a compute shader can be a kernel for it, with the triple amdgcn-amd-amdhsa"
        )),
        processor if needs_wave32 && processor.default_wave().lanes() != 32 => {
            let asker = if options.wave.is_some() { "" } else { ", which the file's \"target-features\" ask for" };
            Some(format!("{target} does not have waves of 32 lanes{asker}"))
        }
        processor => {
            let needs = parsed?.interface.stage_setup.as_ref()?.needs;
            amdc_link::unmet_need(needs, processor, options.wave)
                .map(|cause| format!("{target} cannot run it: {cause}"))
        }
    };
    let (mut targets, mut last_obstacle) = (Vec::new(), String::new());
    for (position, &choice) in job.targets.iter().enumerate() {
        let mut target = match choice {
            TargetChoice::Named(target) | TargetChoice::IfSuitable(target) => target,
            TargetChoice::Unspecified => {
                let oldest = PROCESSORS.iter().find(|processor| os != Os::Hsa || processor.supports_hsa());
                let named = parsed.and_then(|parsed| Processor::by_name(parsed.interface.processor.as_ref()?));
                Target::new(named.or(oldest).unwrap_or(&PROCESSORS[0]))
            }
        };
        for (setting, wanted) in [(&mut target.xnack, options.xnack), (&mut target.sramecc, options.sramecc)] {
            if let Some(wanted) = wanted
                && *setting != Setting::Unsupported
            {
                *setting = wanted;
            }
        }
        match (obstacle(target), choice) {
            (None, _) => targets.push((position, target)),
            (Some(cause), TargetChoice::IfSuitable(_)) => last_obstacle = cause,
            (Some(cause), _) => return Err(Diagnostic::unsupported(cause)),
        }
    }
    if targets.is_empty() { Err(Diagnostic::unsupported(last_obstacle)) } else { Ok(targets) }
}

fn text_output(target: Target, extension: &str, text: String) -> Item<Output> {
    Item::Plain(Output::new(target, extension, text.into_bytes()).into())
}

fn write_function(text: &mut String, name: &str, content: impl std::fmt::Display) {
    let _ = writeln!(text, "; @{}\n{content}", name.escape_debug());
}

struct Compilation<'a> {
    runner: &'a Runner,
    options: &'a Options,
    parsed: &'a Parsed,
    simplified: &'a Simplified,
}

impl Compilation<'_> {
    /// From `resolve` on, for targets that share a code object version.
    fn finish(&self, options: ResolveOptions, targets: &[Chosen]) -> Result<Vec<Item<Output>>, Vec<Fault>> {
        let Self { runner, parsed, .. } = *self;
        let input =
            Resolve { interface: parsed.interface_item.clone(), outlines: self.simplified.outlines.clone(), options };
        let ((), item) = runner.ask(graph::resolved, input).map_err(alone)?;
        let resolution = item.get().map_err(alone)?;

        let bodies = resolution.functions.iter().map(|one| (self.simplified.function(one.outline).0, &one.context));
        let sharing = Sharing::fetch(runner, targets.iter().map(|&(_, target)| target), self.options.wave, bodies);
        let results: Vec<_> = resolution
            .functions
            .par_iter()
            .with_max_len(1)
            .enumerate()
            .map(|(position, function)| {
                sharing.compile(runner, position, |runner| {
                    Compilation { runner, ..*self }.compile_function(function, targets)
                })
            })
            .collect();
        let products = all_or_faults(results)?;
        let products_for =
            |target: usize| resolution.functions.iter().zip(products.iter().map(move |products| &products[target]));

        let outputs = targets.par_iter().enumerate().map(|(position, &(_, target))| {
            let (mut codes, mut text) = (Vec::new(), String::new());
            for (function, product) in products_for(position) {
                match product {
                    Product::Code(code) => codes.push(code.clone()),
                    Product::Text(content) if self.options.prints_mir() => {
                        text += &amdc_mir::document(parsed.name(function.symbol), content)
                    }
                    Product::Text(content) => write_function(&mut text, parsed.name(function.symbol), content),
                }
            }
            if let Emit::Stage(stage) = self.options.emit {
                return Ok(text_output(target, if self.options.prints_mir() { "mir" } else { stage.name() }, text));
            }
            let (interface, format) = (parsed.interface_item.clone(), self.options.emit.format());
            match runner.ask(
                graph::linked,
                Link {
                    interface,
                    resolution: item.clone(),
                    codes,
                    positions: self.simplified.positions.clone(),
                    target,
                    format,
                },
            ) {
                Ok(((), output)) => Ok(output),
                Err(diagnostic) => Err(Fault { targets: vec![target], ..diagnostic.into() }),
            }
        });
        let outputs = outputs.collect();
        for product in products.iter().flatten() {
            if let Product::Code(code) = product {
                code.release();
            }
        }
        all_or_faults(outputs)
    }

    /// The function's product for each target.
    fn compile_function(&self, function: &Resolved, targets: &[Chosen]) -> Result<Vec<Product>, Fault> {
        let (body, wave, origin) = self.simplified.function(function.outline);
        let fault = |mut diagnostic: Diagnostic, targets| {
            if diagnostic.origin == Origin::UNKNOWN {
                diagnostic.origin = origin;
            }
            Fault { function: Some(self.parsed.name(function.symbol).to_owned()), targets, ..diagnostic.into() }
        };
        if self.options.emit == Emit::Stage(Stage::Resolve) {
            return Ok(vec![Product::Text(function.to_string()); targets.len()]);
        }
        let wave = wave
            .map(|lanes| wave_size(lanes.into()))
            .transpose()
            .map_err(|cause| fault(Diagnostic::invalid(cause), Vec::new()))?;
        let traits_of = |(_, target): &Chosen| {
            let wave = self.options.wave.or(wave).unwrap_or(target.processor.default_wave());
            function.concerns.narrow(StageTraits::new(target, wave))
        };
        let traits: Vec<_> = targets.iter().map(traits_of).collect();

        // Only stages that really run can be shown or checked.
        let is_watched = self.options.verifies_each || matches!(self.options.emit, Emit::Stage(_));
        let stages = |runner: &Runner| match &runner.session {
            Some(session) if !is_watched => {
                let codes = back_end::compile(runner, session, body, &function.context, &traits)?;
                Ok(codes.into_iter().map(Product::Code).collect())
            }
            _ => {
                let body = body.get().map_err(|diagnostic| (diagnostic, Vec::new()))?;
                direct::compile(runner, body, &function.context, &traits, self.options)
            }
        };
        self.runner.for_function(self.parsed.name(function.symbol), stages).map_err(|(diagnostic, failed)| {
            fault(diagnostic, failed.into_iter().map(|position| targets[position].1).collect())
        })
    }
}

#[derive(Clone, Serialize)]
pub struct Resolve {
    interface: Item<Interface>,
    outlines: Item<Vec<Outline>>,
    options: ResolveOptions,
}

impl Input for Resolve {
    const STAGE: Stage = Stage::Resolve;
    type Facts = ();
    type Result = Resolution;

    fn compute(self) -> Outcome<((), Resolution)> {
        Ok(((), resolve(&*self.interface.get()?, &self.outlines.get()?, &self.options)?))
    }
}

#[derive(Clone, Serialize)]
pub struct Link {
    interface: Item<Interface>,
    resolution: Item<Resolution>,
    codes: Vec<Item<Code>>,
    positions: Option<Item<Vec<amdc_ir::Positions>>>,
    target: Target,
    format: amdc_link::Format,
}

impl Input for Link {
    const STAGE: Stage = Stage::Link;
    type Facts = ();
    type Result = Output;

    fn compute(self) -> Outcome<((), Output)> {
        let (resolution, codes) =
            (self.resolution.get()?, self.codes.iter().map(Item::get).collect::<Outcome<Vec<_>>>()?);
        let codes: Vec<&Code> = codes.iter().map(|code| &**code).collect();
        let positions = self.positions.as_ref().map(Item::get).transpose()?.unwrap_or_default();
        let content =
            amdc_link::link(&*self.interface.get()?, &resolution, &codes, &positions, self.target, self.format)?;
        Ok(((), Output::new(self.target, self.format.extension(resolution.os), content)))
    }
}

/// Faults that differ only in their targets become one.
fn all_or_faults<T>(results: Vec<Result<T, Fault>>) -> Result<Vec<T>, Vec<Fault>> {
    let (mut values, mut faults) = (Vec::with_capacity(results.len()), Vec::<Fault>::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(fault) => match faults
                .iter_mut()
                .find(|known| (&known.diagnostic, &known.function) == (&fault.diagnostic, &fault.function))
            {
                Some(known) => known.targets.extend(fault.targets),
                None => faults.extend((faults.len() < FAULT_LIMIT).then_some(fault)),
            },
        }
    }
    if faults.is_empty() { Ok(values) } else { Err(faults) }
}
