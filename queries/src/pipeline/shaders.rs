//! Links the shaders of a pipeline, or one alone.
//!
//! | Query | One for each | Its key holds |
//! |---|---|---|
//! | `survey` | Shader | Its module, the state that it can notice, and what the next stage reads of it |
//! | `parse` | Hardware stage | The same of its one or two shaders, with its links in place of what is read |
//! | `parse` | Prolog or epilog | The formats, and what the stage reads or writes. No shader |
//!
//! The plan that makes links of the surveys costs less than a query would.

use std::sync::Arc;

use amdc_dxil::Surroundings;
use amdc_ir::{Diagnostic, SymbolId};
use amdc_shader::linking::{self, Links, Survey, Wanted};
use amdc_shader::members::{Glimpse, Request, in_module};
use amdc_shader::pipeline::{self, HardwareStage, Whole};
use amdc_shader::reflection::{self, Reflection};
use bytes::Bytes;
use serde::Serialize;

use super::parse::{Piece, Reader};
use crate::database::Input;
use crate::item::Item;
use crate::runner::Runner;
use crate::{Outcome, Stage, graph};

/// The instructions that all a pipeline's stages may come to.
const MAX_INSTRUCTIONS: usize = 1 << 24;

#[derive(Serialize)]
pub struct Shader {
    module: Item<Bytes>,
    request: Request,
    /// For DXIL.
    surroundings: Option<Surroundings>,
}

/// Reads some shaders of one language, and gives them to `$work`.
macro_rules! with_shaders {
    ($shaders:expr, $work:expr) => {{
        let modules = $shaders.iter().map(|shader| shader.module.get()).collect::<Outcome<Vec<_>>>()?;
        let all = || {
            $shaders.iter().zip(&modules).map(|(shader, module)| (&module[..], &shader.request, &shader.surroundings))
        };
        match all()
            .map(|(module, request, around)| Some((module, request, around.as_ref()?)))
            .collect::<Option<Vec<_>>>()
        {
            Some(containers) => amdc_dxil::with_shaders(&containers, $work),
            None => {
                amdc_spirv::with_shaders(&Vec::from_iter(all().map(|(module, request, _)| (module, request))), $work)
            }
        }
    }};
}

#[derive(Clone, Serialize)]
pub struct Surveying([Arc<Shader>; 1], Wanted);

impl Input for Surveying {
    const STAGE: Stage = Stage::Survey;
    type Facts = ();
    type Result = Survey;

    fn compute(self) -> Outcome<((), Survey)> {
        Ok(((), with_shaders!(self.0, |entries| pipeline::survey(&entries[0], self.1))?))
    }
}

#[derive(Serialize)]
pub struct Linked {
    shaders: Vec<Arc<Shader>>,
    links: Links,
    name: String,
}

impl Linked {
    pub fn read(&self) -> Outcome<HardwareStage> {
        let state = &self.shaders[self.shaders.len() - 1].request.state;
        with_shaders!(self.shaders, |entries| pipeline::hardware_stage(entries, &self.links, &self.name, state))
    }
}

fn shaders_of(runner: &Runner, source: &Item<Bytes>, request: &Request) -> Outcome<Vec<(Glimpse, Arc<Shader>)>> {
    let whole = &source.get()?;
    let found: Vec<(Glimpse, Option<Surroundings>)> = match amdc_dxil::is_container(whole) {
        true => amdc_dxil::glimpse(whole, request)?.into_iter().map(|(one, around)| (one, Some(around))).collect(),
        false => amdc_spirv::glimpse(whole, request)?.into_iter().map(|one| (one, None)).collect(),
    };
    let mut last = (0..whole.len(), source.clone());
    let each = |(glimpse, surroundings): (Glimpse, _)| {
        if glimpse.bytes != last.0 {
            last = (glimpse.bytes.clone(), runner.hold(Bytes::copy_from_slice(&whole[glimpse.bytes.clone()])));
        }
        let shader = Shader { module: last.1.clone(), request: request.narrowed_to(&glimpse), surroundings };
        (glimpse, Arc::new(shader))
    };
    Ok(found.into_iter().map(each).collect())
}

/// All the pipeline's functions, as one piece.
pub fn read(
    runner: &Runner,
    source: &Item<Bytes>,
    request: &Request,
    is_for_gfx9: bool,
) -> Outcome<(Reflection, Piece)> {
    let members = shaders_of(runner, source, request)?;
    let glimpses: Vec<&Glimpse> = members.iter().map(|(glimpse, _)| glimpse).collect();
    request.check_specializations(&glimpses)?;
    let modules = glimpses.last().map_or(0, |last| last.module + 1);
    let about = |position: usize| in_module(glimpses[position].module, modules);
    let survey = |position: usize, wanted| {
        let asked = runner.ask(graph::surveyed, Surveying([members[position].1.clone()], wanted));
        asked.and_then(|((), survey)| survey.to_value()).map_err(about(position))
    };
    let (mut whole, mut all, mut reflections) = (Whole::default(), Piece::default(), Vec::new());
    let mut add = |mut piece: Piece, is_part| {
        let first = whole.add(std::mem::take(&mut piece.outline.interface), is_part);
        for function in &mut piece.outline.functions {
            for SymbolId(id) in function.symbols.iter_mut().chain([&mut function.symbol]) {
                *id += first;
            }
        }
        reflections.append(&mut piece.outline.reflections);
        all.append(piece);
        match all.outline.instructions {
            ..=MAX_INSTRUCTIONS => Ok(()),
            _ => amdc_shader::past_limit("the size of the pipeline, in instructions,", MAX_INSTRUCTIONS),
        }
    };
    let mut names = std::collections::BTreeSet::new();
    for (positions, links) in linking::plan(&glimpses, &request.state, is_for_gfx9, survey)? {
        let last = positions[positions.len() - 1];
        let name = match glimpses[last].stage {
            _ if modules == 1 || glimpses[last].keeps_name => glimpses[last].entry.clone(),
            stage if stage > reflection::Stage::RayGeneration || names.contains(stage.name()) => {
                format!("{}_{last}", stage.name())
            }
            stage => stage.name().to_owned(),
        };
        if !names.insert(name.clone()) {
            return amdc_shader::invalid(format!("two shaders have the name `{name}`"));
        }
        let shaders = positions.iter().map(|&position| members[position].1.clone()).collect();
        let linked = Arc::new(Linked { shaders, links, name });
        let stage = Piece::read(runner, Reader::Stage(linked.clone())).map_err(about(last))?;
        let parts = stage.outline.seam.parts(&linked.links, &request.state);
        add(stage, false)?;
        for part in parts {
            add(Piece::read(runner, Reader::Part(Arc::new(part)))?, true)?;
        }
    }
    all.outline.interface = whole.finish((members.len() > 1).then_some(request.state.ray_recursion_depth.unwrap_or(1)));
    let mut reflections = reflections.into_iter();
    let first = reflections.next().ok_or_else(|| Diagnostic::invalid("the pipeline has no stage"))?;
    Ok((Reflection { later_stages: reflections.collect(), ..first }, all))
}
