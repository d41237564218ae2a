//! A file of assembly text, which goes straight to `link`.

use std::sync::Arc;

use amdc_glsl::Unit;
use amdc_glsl::includes::{join, tidy};
use amdc_ir::{Diagnostic, Origin, Os};
use amdc_link::Format;
use amdc_object::{Object, OsAbi};
use amdc_target::{Target, WaveSize};
use bytes::Bytes;
use rayon::prelude::*;
use serde::Serialize;

use super::{FAULT_LIMIT, all_or_faults, alone, suitable_targets};
use crate::database::Input;
use crate::item::Item;
use crate::outputs::Outputs;
use crate::runner::Runner;
use crate::{Digest, Emit, Fault, Job, Outcome, Output, Source, Stage, graph, key_of};

/// A source, which may be a tree. Then its bytes hold all of the tree, and so stand for that in a key.
#[derive(Clone, Serialize)]
struct Text {
    source: Item<Bytes>,
    #[serde(skip)]
    tree: Option<Arc<Unit>>,
    /// In place of the one that the text names.
    os: Option<Os>,
}

impl Text {
    fn assemble(&self, target: Target, wave: Option<WaveSize>) -> Outcome<Result<Object, Vec<amdc_asm::Diagnostic>>> {
        let (source, tree) = (self.source.get()?, self.tree.as_deref());
        let own = tree.map_or(&source[..], |tree| file_of(tree, &tree.path).unwrap_or_default());
        let files = |name: &str| {
            let found = tree.and_then(|tree| match name.starts_with('/') {
                true => file_of(tree, &join("/", name)),
                false => tree.include_dirs.iter().find_map(|directory| file_of(tree, &join(directory, name))),
            });
            found.map(<[u8]>::to_vec).ok_or_else(|| "it is not among the files that came with the source".to_owned())
        };
        Ok(amdc_asm::assemble_file_among(Some(&files), own, target, wave, self.os.map(amdc_link::os_abi)))
    }
}

fn file_of<'a>(tree: &'a Unit, path: &str) -> Option<&'a [u8]> {
    tree.files.get(path).or_else(|| tree.files.get(&tidy(path)))?.as_deref()
}

pub fn compile(runner: &Runner, job: &Job, source: &Source) -> Result<Outputs, Vec<Fault>> {
    let (options, text) =
        (&job.options, Text { source: source.item(runner), tree: source.tree().cloned(), os: job.options.os });
    if matches!(options.emit, Emit::Stage(_) | Emit::File(Format::Assembly)) || options.entry.is_some() {
        return Err(alone(Diagnostic::unsupported("assembly text can only be made into an object, and whole")));
    }
    let targets = suitable_targets(job, Os::None, None).map_err(alone)?;
    let run = |&(_, target): &(usize, Target)| {
        let input = Assemble { text: text.clone(), target, wave: options.wave, format: options.emit.format() };
        runner.ask(graph::assembled, input).map(|((), output)| output).map_err(|diagnostic| (diagnostic, target))
    };
    let mut results = Vec::new();
    for result in targets.par_iter().map(run).collect::<Vec<_>>() {
        let Err((first, target)) = result else {
            results.extend(result.ok().map(Ok));
            continue;
        };
        // A stage has one diagnostic, but every bad line is worth showing.
        let lines = text.assemble(target, options.wave).map_err(alone)?.err();
        let all = lines.map_or(vec![first], |lines| lines.into_iter().take(FAULT_LIMIT).map(placed).collect());
        results.extend(all.into_iter().map(|diagnostic| Err(Fault { targets: vec![target], ..diagnostic.into() })));
    }
    let mut outputs = vec![None; job.targets.len()];
    for (&(choice, _), output) in targets.iter().zip(all_or_faults(results)?) {
        outputs[choice] = Some(output);
    }
    Ok(Outputs { items: outputs, reflection: None })
}

fn placed(line: amdc_asm::Diagnostic) -> Diagnostic {
    Diagnostic::invalid(line.message).at(Origin::at(line.offset as u32))
}

#[derive(Clone, Serialize)]
pub struct Assemble {
    text: Text,
    target: Target,
    wave: Option<WaveSize>,
    format: Format,
}

impl Input for Assemble {
    const STAGE: Stage = Stage::Link;
    type Facts = ();
    type Result = Output;

    fn compute(self) -> Outcome<((), Output)> {
        let Self { text, target, wave, format } = self;
        let object = text.assemble(target, wave)?.map_err(|_| Diagnostic::invalid("the text has errors"))?;
        let os = if object.header.os_abi == OsAbi::Hsa { Os::Hsa } else { Os::None };
        Ok(((), Output::new(target, format.extension(os), amdc_link::write(&object, format)?)))
    }

    fn key(&self) -> Digest {
        key_of("assemble", self)
    }
}
