//! The IR between stages, for the reference interpreter.

use amdc_ir::{Diagnostic, Module};
use amdc_middle::resolve::{ResolveOptions, resolve};
use amdc_target::StageTraits;
use bytes::Bytes;

use super::{parse, simplify, suitable_targets};
use crate::item::Item;
use crate::runner::Runner;
use crate::{Job, Outcome, Stage};

pub fn module_after(stage: Stage, runner: &Runner, job: &Job, source: Item<Bytes>) -> Outcome<Module> {
    let parsed = parse::parse(runner, &job.options, source, false)?;
    let interface = (*parsed.interface).clone();
    if stage == Stage::Parse {
        return Ok(Module { interface, functions: parsed.functions()? });
    }
    let simplified = simplify::simplify(runner, &parsed)?;
    let (outlines, os) =
        (simplified.outlines.get()?, job.options.os.or(interface.os).unwrap_or(job.options.default_os));
    let code_object_version = job.options.code_object_version.or(interface.code_object_version).unwrap_or(5);
    let resolution = resolve(
        &interface,
        &outlines,
        &ResolveOptions { os, code_object_version, entry: parsed.entry, features: job.options.features },
    )?;
    let (_, target) = suitable_targets(job, os, Some(&parsed))?[0];
    let traits = StageTraits::new(&target, job.options.wave.unwrap_or(target.processor.default_wave()));
    let each = |function: &amdc_middle::resolve::Resolved| {
        let (body, _, origin) = simplified.function(function.outline);
        let body = match stage {
            Stage::Simplify => body.to_value()?,
            Stage::Legalize => amdc_middle::legalize(&*body.get()?, &function.context, &traits.legalize)?.body,
            _ => return Err(Diagnostic::unsupported(format!("`{}` does not make generic IR", stage.name()))),
        };
        Ok(amdc_ir::Function { symbol: function.symbol, body, symbols: function.symbols.clone(), origin })
    };
    Ok(Module { functions: resolution.functions.iter().map(each).collect::<Outcome<_>>()?, interface })
}
