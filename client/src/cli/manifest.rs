//! `amdc.toml`: what to build, and the list of jobs that it stands for.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::Failure;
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
}

#[derive(Clone, Copy, Deserialize)]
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
    pub out_dir: PathBuf,
    pub jobs: Vec<Job>,
    pub items: Vec<Item>,
}

pub struct Item {
    pub source: PathBuf,
    /// Below a target's directory, and without the extension.
    pub name: PathBuf,
    pub budget: Option<Budget>,
}

pub fn plan(path: &Path) -> Result<Plan, Failure> {
    let refuse = |cause: &dyn std::fmt::Display| Failure::file(path, cause.to_string().trim_end());
    let text = std::fs::read_to_string(path).map_err(|error| refuse(&error))?;
    let manifest: Manifest = toml::from_str(&text).map_err(|error| refuse(&error))?;
    if manifest.group.is_empty() {
        return Err(refuse(&"there is no [[group]] to build"));
    }
    let root = path.parent().unwrap_or(Path::new(""));
    let mut plan =
        Plan { out_dir: root.join(manifest.out_dir.unwrap_or("out".into())), jobs: Vec::new(), items: Vec::new() };
    let mut owners = HashMap::<_, Vec<(PathBuf, &Vec<String>)>>::new();
    for group in &manifest.group {
        let targets = group.targets.as_ref().unwrap_or(&manifest.targets);
        let (sources, variants) = (
            group.sources(root, &plan.out_dir).map_err(|cause| refuse(&cause))?,
            group.variants().map_err(|cause| refuse(&cause))?,
        );
        if plan.jobs.len() + sources.len() * variants.len() > JOB_LIMIT {
            return Err(refuse(&format_args!("a build is limited to {JOB_LIMIT} files and permutations")));
        }
        for (relative, (suffix, options)) in
            sources.iter().flat_map(|source| variants.iter().map(move |variant| (source, variant)))
        {
            let (source, mut name) = (root.join(relative), group.subdirectory.join(relative).with_extension(""));
            name.as_mut_os_string().push(suffix);
            let rivals = owners.entry((name.clone(), &group.emit)).or_default();
            let same_target =
                |other: &[String]| other.iter().any(|a| targets.iter().any(|b| a.eq_ignore_ascii_case(b)));
            if let Some((first, _)) = rivals.iter().find(|(_, other)| same_target(other)) {
                return Err(refuse(&format_args!(
                    "{} and {} would write the same output file",
                    first.display(),
                    source.display()
                )));
            }
            rivals.push((source.clone(), targets));
            plan.jobs
                .push(Job::file(&source).targets(targets).options(options.clone()).figures(group.budget.is_some()));
            plan.items.push(Item { source, name, budget: group.budget });
        }
    }
    Ok(plan)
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
        let excluded =
            self.exclude.iter().map(|pattern| glob::Pattern::new(pattern).map_err(|error| bad_pattern(pattern, error)));
        let excluded = excluded.collect::<Result<Vec<_>, _>>()?;
        let absolute = |path: &Path| std::path::absolute(Path::new(".").join(path)).map_err(|error| error.to_string());
        let (root, out_dir) = (absolute(root)?, absolute(out_dir)?);
        let mut sources = Vec::new();
        for pattern in &self.sources {
            let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
            let found = glob::glob(&whole.to_string_lossy()).map_err(|error| bad_pattern(pattern, error))?;
            let mut found = found.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
            found.retain(|path| path.is_file() && (out_dir == root || !path.starts_with(&out_dir)));
            if found.is_empty() {
                return Err(format!("`{pattern}` matches no file"));
            }
            sources.extend(found.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Path::to_owned));
        }
        sources.retain(|path| !excluded.iter().any(|pattern| pattern.matches_path(path)));
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    /// Each permutation's options, and what it adds to an output's name.
    fn variants(&self) -> Result<Vec<(String, Options)>, String> {
        let mut options = Options::default();
        (options.wave_size, options.emit) = (self.wave.map_or(0, NonZeroU32::get), self.emit.clone());
        let mut variants = vec![(String::new(), options)];
        let mut multiply = |values: Vec<String>, label: &str, set: &dyn Fn(&mut Options, &String)| {
            if variants.len() * values.len() > JOB_LIMIT || values.is_empty() {
                return Err(format!("each axis needs a value, and a build is limited to {JOB_LIMIT} permutations"));
            }
            if let Some(bad) = values.iter().find(|value| value.contains(['/', '\\', '\0'])) {
                return Err(format!("`{bad}` cannot be part of a file's name"));
            }
            let with = |(suffix, options): &(String, Options), value: &String| {
                let mut options = options.clone();
                set(&mut options, value);
                (format!("{suffix}.{label}{value}"), options)
            };
            variants =
                variants.iter().flat_map(|variant| values.iter().map(move |value| with(variant, value))).collect();
            Ok(())
        };
        if !self.entries.is_empty() {
            multiply(self.entries.clone(), "", &|options, entry| options.entry.clone_from(entry))?;
        }
        for (key, values) in &self.specializations {
            let id: u32 = key.parse().map_err(|_| format!("the specialization id `{key}` is not a number"))?;
            let values =
                values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect();
            multiply(values, &format!("{id}="), &|options, value| {
                drop(options.specializations.insert(id, value.clone()))
            })?;
        }
        Ok(variants)
    }
}
