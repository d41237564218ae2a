//! `amdc.toml`: what to build, and the list of jobs that it stands for.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::failure::nearest;
use super::pipeline::Pipeline;
use super::shaders::{Dialect, Recipe, Stage, Translation};
use super::{Failure, LinkedCompiler, read_text};
use crate::{Figures, Job, Options};

/// The most jobs that one manifest may stand for.
const JOB_LIMIT: usize = 10_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Manifest {
    out_dir: Option<PathBuf>,
    #[serde(default)]
    targets: Vec<String>,
    #[serde(default)]
    group: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Group {
    sources: Vec<String>,
    #[serde(default)]
    exclude: Vec<String>,
    targets: Option<Vec<String>>,
    /// Within the output directory, so that two groups can build one source in two ways.
    #[serde(default)]
    subdirectory: PathBuf,
    wave: Option<NonZeroU32>,
    #[serde(default)]
    emit: String,
    #[serde(default)]
    entries: Vec<String>,
    #[serde(default)]
    specializations: BTreeMap<String, Vec<toml::Value>>,
    budget: Option<Budget>,
    #[serde(default)]
    triple: String,
    pipeline: Option<Pipeline>,
    /// A list is an axis, and anything else is the same in each permutation.
    #[serde(default)]
    defines: BTreeMap<String, toml::Value>,
    #[serde(default)]
    include_dirs: Vec<PathBuf>,
    stage: Option<Stage>,
    front_end: Option<String>,
    #[serde(default)]
    front_end_arguments: Vec<String>,
}

/// One permutation of a group's sources.
#[derive(Clone)]
struct Variant {
    /// What it adds to an output's name.
    suffix: String,
    options: Options,
    defines: Vec<(String, String)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    vgprs: Option<u32>,
    sgprs: Option<u32>,
    spills: Option<u32>,
    scratch_bytes: Option<u32>,
    lds_bytes: Option<u32>,
    code_bytes: Option<u32>,
    /// This one is a floor.
    occupancy: Option<u32>,
}

impl Budget {
    pub fn breaches(&self, figures: &Figures) -> Vec<String> {
        let ceilings = [
            ("vgprs", figures.vgprs, self.vgprs),
            ("sgprs", figures.sgprs, self.sgprs),
            ("spills", figures.spills, self.spills),
            ("scratch-bytes", figures.scratch_bytes, self.scratch_bytes),
            ("lds-bytes", figures.lds_bytes, self.lds_bytes),
            ("code-bytes", figures.code_bytes, self.code_bytes),
        ];
        let over = |(name, value, most): (&str, u32, Option<u32>)| {
            most.filter(|&most| value > most).map(|most| format!("{name} is {value}, over the budget of {most}"))
        };
        let under = self
            .occupancy
            .filter(|&least| figures.occupancy < least)
            .map(|least| format!("occupancy is {}, under the budget of {least}", figures.occupancy));
        ceilings.into_iter().filter_map(over).chain(under).collect()
    }
}

/// The jobs, and for each one where it comes from and goes to.
pub struct Plan {
    pub manifest: PathBuf,
    pub out_dir: PathBuf,
    pub jobs: Vec<Job>,
    pub items: Vec<Item>,
    /// These make the SPIR-V that some of the jobs read.
    pub translations: Vec<Translation>,
}

pub struct Item {
    pub source: PathBuf,
    /// Below a target's directory, and without the extension.
    pub name: PathBuf,
    pub permutation: String,
    pub budget: Option<Budget>,
    pub translation: Option<usize>,
}

pub fn plan(path: &Path, compiler: Option<&dyn LinkedCompiler>) -> Result<Plan, Failure> {
    let text = read_text(path).map_err(Failure::refused)?;
    let manifest: Manifest = toml::from_str(&text).map_err(|error| Failure::file(path, with_suggestion(&error)))?;
    // The client alone cannot tell that `rdna3` holds `gfx1100`.
    let expand = |names: &[String]| match compiler {
        Some(compiler) => {
            compiler.expand_targets(names).map_err(|cause| Failure::usage(format_args!("{}: {cause}", path.display())))
        }
        None => Ok(names.iter().map(|name| name.trim().to_ascii_lowercase()).collect()),
    };
    let targets =
        manifest.group.iter().map(|group| expand(manifest.targets_of(group))).collect::<Result<Vec<_>, _>>()?;
    manifest.plan(path, &targets).map_err(|cause| Failure::file(path, cause))
}

/// serde quotes the unknown word, and then those that it expected.
pub fn with_suggestion(error: &toml::de::Error) -> String {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| error.message().starts_with("unknown")).unwrap_or_default();
    let help = nearest(unknown, quoted).map(|known| format!("\ndid you mean `{known}`?")).unwrap_or_default();
    format!("{}{help}", error.to_string().trim_end())
}

impl Manifest {
    fn targets_of<'a>(&'a self, group: &'a Group) -> &'a [String] {
        group.targets.as_ref().unwrap_or(&self.targets)
    }

    /// `target_ids` has a list for each group.
    fn plan(&self, path: &Path, target_ids: &[Vec<String>]) -> Result<Plan, String> {
        if self.group.is_empty() {
            return Err("there is no [[group]] to build".to_owned());
        }
        let root = path.parent().unwrap_or(Path::new(""));
        let out_dir = root.join(self.out_dir.as_deref().unwrap_or("out".as_ref()));
        let mut plan =
            Plan { manifest: path.to_owned(), out_dir, jobs: Vec::new(), items: Vec::new(), translations: Vec::new() };
        let (mut owners, mut translations) = (HashMap::<_, Vec<(usize, &[String])>>::new(), HashMap::new());
        for (group, ids) in self.group.iter().zip(target_ids) {
            let sources = group.sources(root, &plan.out_dir)?;
            if sources.len().max(1).saturating_mul(group.variant_count()) > JOB_LIMIT - plan.jobs.len() {
                return Err(format!("a build is limited to {JOB_LIMIT} files and permutations"));
            }
            let (variants, subdirectory) = (group.variants()?, without_dots(&group.subdirectory));
            let emit = Some(group.emit.trim().to_ascii_lowercase())
                .filter(|emit| !["", "code-object"].contains(&emit.as_str()));
            for (relative, variant) in
                sources.iter().flat_map(|source| variants.iter().map(move |variant| (source, variant)))
            {
                let (source, mut name) = (root.join(relative), subdirectory.join(relative));
                // `sky.vert` and `sky.frag` must stay apart.
                if Stage::of_extension(relative).is_none() {
                    name.set_extension("");
                }
                name.as_mut_os_string().push(&variant.suffix);
                let rivals = owners.entry((name.clone(), emit.clone())).or_default();
                let is_bundle = emit.as_deref() == Some("bundle");
                if let Some((first, _)) =
                    rivals.iter().find(|(_, other)| is_bundle || other.iter().any(|id| ids.contains(id)))
                {
                    let (first, second) = (plan.items[*first].source.display(), source.display());
                    return Err(format!("{first} and {second} would write the same output file"));
                }
                rivals.push((plan.items.len(), ids));

                let translation = group.translation(relative, variant)?;
                let input = translation.as_ref().map_or_else(|| source.clone(), |one| one.output(&plan.out_dir));
                let translation = translation.map(|one| {
                    *translations.entry(input.clone()).or_insert_with(|| {
                        plan.translations.push(one);
                        plan.translations.len() - 1
                    })
                });
                let job = Job::file(input).targets(self.targets_of(group)).options(variant.options.clone());
                plan.jobs.push(job.figures(group.budget.is_some()));
                let permutation = variant.suffix.trim_start_matches('.').to_owned();
                plan.items.push(Item { source, name, permutation, budget: group.budget, translation });
            }
        }
        Ok(plan)
    }
}

/// The empty path is the working directory.
pub fn absolute(path: &Path) -> Result<PathBuf, String> {
    std::path::absolute(Path::new(".").join(path)).map_err(|error| error.to_string())
}

pub fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl Group {
    /// In order, and relative to `root`. Outputs are never sources.
    fn sources(&self, root: &Path, out_dir: &Path) -> Result<Vec<PathBuf>, String> {
        if let Some(outside) =
            self.sources.iter().map(Path::new).chain([&*self.subdirectory]).find(|path| !stays_inside(path))
        {
            return Err(format!(
                "`{}` must be a relative path without `..`, since outputs mirror the source tree",
                outside.display()
            ));
        }
        let bad_pattern = |pattern: &String, error: glob::PatternError| format!("`{pattern}`: {error}");
        let excluded = self.exclude.iter().map(|pattern| {
            glob::Pattern::new(pattern.trim_start_matches("./")).map_err(|error| bad_pattern(pattern, error))
        });
        let excluded = excluded.collect::<Result<Vec<_>, _>>()?;
        let (root, out_dir) = (absolute(root)?, absolute(out_dir)?);
        let mut sources = Vec::new();
        for pattern in &self.sources {
            let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
            let found = glob::glob(&whole.to_string_lossy()).map_err(|error| bad_pattern(pattern, error))?;
            let mut found = found.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
            found.retain(|path| path.is_file() && (root.starts_with(&out_dir) || !path.starts_with(&out_dir)));
            if found.is_empty() {
                return Err(format!("`{pattern}` matches no file"));
            }
            sources.extend(found.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Path::to_owned));
        }
        let as_in_sources = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        sources.retain(|path| !excluded.iter().any(|pattern| pattern.matches_path_with(path, as_in_sources)));
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    fn translation(&self, source: &Path, variant: &Variant) -> Result<Option<Translation>, String> {
        let Some(dialect) = Dialect::of(source) else {
            let refusal = || format!("`defines` are for GLSL and HLSL, and {} is neither", source.display());
            return if self.defines.is_empty() { Ok(None) } else { Err(refusal()) };
        };
        let recipe = Recipe {
            program: self.front_end.as_deref().unwrap_or("glslangValidator"),
            arguments: &self.front_end_arguments,
            include_dirs: &self.include_dirs,
            stage: self.stage,
        };
        recipe.translation(source, dialect, &variant.options.entry, &variant.defines).map(Some)
    }

    /// Known without making them, so that too many are refused at once.
    fn variant_count(&self) -> usize {
        let defines = self.defines.values().filter_map(toml::Value::as_array).map(Vec::len);
        let axes = defines.chain(self.specializations.values().map(Vec::len)).chain([self.entries.len()]);
        axes.fold(1, |count: usize, length| count.saturating_mul(length.max(1)))
    }

    fn variants(&self) -> Result<Vec<Variant>, String> {
        let mut options = Options::default();
        (options.wave_size, options.emit) = (self.wave.map_or(0, NonZeroU32::get), self.emit.clone());
        (options.triple, options.pipeline) = (self.triple.clone(), self.pipeline.as_ref().map(Pipeline::state));
        let mut variants = vec![Variant { suffix: String::new(), options, defines: Vec::new() }];
        if !self.entries.is_empty() {
            multiply(&mut variants, &self.entries, "", |variant, entry| variant.options.entry = entry)?;
        }
        for (name, value) in &self.defines {
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(format!("`{name}` cannot be the name of a define"));
            }
            // `#if true` is false, so a boolean becomes a number.
            let text = |value: &toml::Value| {
                value.as_bool().map_or_else(|| scalar(value), |is_on| Ok(u8::from(is_on).to_string()))
            };
            let define = |variant: &mut Variant, value| variant.defines.push((name.clone(), value));
            match value.as_array() {
                Some(axis) => multiply(
                    &mut variants,
                    &axis.iter().map(text).collect::<Result<Vec<_>, _>>()?,
                    &format!("{name}="),
                    define,
                )?,
                None => {
                    text(value).map(|value| variants.iter_mut().for_each(|variant| define(variant, value.clone())))?
                }
            }
        }
        for (key, axis) in &self.specializations {
            let id: u32 = key.parse().map_err(|_| format!("the specialization id `{key}` is not a number"))?;
            let values = axis.iter().map(scalar).collect::<Result<Vec<_>, _>>()?;
            multiply(&mut variants, &values, &format!("{id}="), |variant, value| {
                _ = variant.options.specializations.insert(id, value)
            })?;
        }
        Ok(variants)
    }
}

fn scalar(value: &toml::Value) -> Result<String, String> {
    match value {
        toml::Value::String(text) => Ok(text.clone()),
        toml::Value::Array(_) | toml::Value::Table(_) => {
            Err(format!("`{value}` is not a number, a string or a boolean"))
        }
        _ => Ok(value.to_string()),
    }
}

/// Adds an axis.
fn multiply(
    variants: &mut Vec<Variant>,
    values: &[String],
    label: &str,
    set: impl Fn(&mut Variant, String),
) -> Result<(), String> {
    if values.is_empty() {
        return Err("each axis needs a value".to_owned());
    }
    if let Some(bad) = values.iter().find(|value| value.contains(['/', '\\', '\0'])) {
        return Err(format!("`{bad}` cannot be part of a file's name"));
    }
    let with = |variant: &Variant, value: &String| {
        let mut variant = Variant { suffix: format!("{}.{label}{value}", variant.suffix), ..variant.clone() };
        set(&mut variant, value.clone());
        variant
    };
    *variants = variants.iter().flat_map(|variant| values.iter().map(move |value| with(variant, value))).collect();
    Ok(())
}
