//! GLSL and HLSL, which the user's own glslangValidator or dxc turns into SPIR-V.
//!
//! Each permutation's SPIR-V is kept in `OUT-DIR/.spirv`, with a stamp that lists what it was made from. The tool runs
//! again only when some of that has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::manifest::{absolute, without_dots};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Dialect {
    Glsl,
    Hlsl,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Vertex,
    Fragment,
    Compute,
}

/// Each stage with its usual extension, which is also glslang's name for it, and dxc's profile.
const STAGES: [(Stage, &str, &str); 3] =
    [(Stage::Vertex, "vert", "vs_6_2"), (Stage::Fragment, "frag", "ps_6_2"), (Stage::Compute, "comp", "cs_6_2")];

impl Dialect {
    pub fn of(source: &Path) -> Option<Self> {
        match source.extension()?.to_ascii_lowercase().to_str()? {
            "hlsl" => Some(Self::Hlsl),
            "glsl" | "vert" | "frag" | "comp" => Some(Self::Glsl),
            _ => None,
        }
    }
}

impl Stage {
    pub fn of_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        STAGES.iter().find(|(_, name, _)| extension.eq_ignore_ascii_case(name)).map(|(stage, ..)| *stage)
    }

    /// From a name such as `sky.frag` or `sky.frag.hlsl`.
    pub fn of(source: &Path) -> Option<Self> {
        Self::of_extension(source).or_else(|| Self::of_extension(source.file_stem()?.as_ref()))
    }
}

/// One run of a tool. It runs in the manifest's directory, and paths are relative to that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Translation {
    program: String,
    /// All but those that name the outputs.
    arguments: Vec<String>,
    source: PathBuf,
    include_dirs: Vec<PathBuf>,
}

/// How a group wants its sources translated.
pub struct Recipe<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    pub include_dirs: &'a [PathBuf],
    pub stage: Option<Stage>,
}

fn is_dxc(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| name.to_string_lossy().to_ascii_lowercase().contains("dxc"))
}

impl Recipe<'_> {
    pub fn translation(
        &self,
        source: &Path,
        dialect: Dialect,
        entry: &str,
        defines: &[(String, String)],
    ) -> Result<Translation, String> {
        let stage = self.stage.or(Stage::of(source)).ok_or_else(|| {
            format!("the stage of {} is unknown; set `stage`, or name the file as in `sky.frag.hlsl`", source.display())
        })?;
        let (_, name, profile) = STAGES[stage as usize];
        let entry = if entry.is_empty() { "main" } else { entry };
        // The user's own choice of these stands.
        let unless_given = |flag: &'static str, words: &[&'static str]| {
            if self.arguments.iter().any(|word| word.starts_with(flag)) { Vec::new() } else { words.to_vec() }
        };
        let words = match (is_dxc(self.program), dialect) {
            (true, Dialect::Glsl) => return Err(format!("dxc cannot read {}, which is GLSL", source.display())),
            (true, Dialect::Hlsl) => {
                let environment = unless_given("-fspv-target-env", &["-fspv-target-env=vulkan1.2"]);
                [vec!["-spirv", "-E", entry], unless_given("-T", &["-T", profile]), environment].concat()
            }
            (false, _) => {
                let language = if dialect == Dialect::Hlsl { vec!["-D", "-e", entry] } else { Vec::new() };
                [vec!["-V", "-S", name], language, unless_given("--target-env", &["--target-env", "vulkan1.2"])]
                    .concat()
            }
        };
        let mut arguments: Vec<String> = words.into_iter().map(str::to_owned).collect();
        arguments.extend(
            self.include_dirs.iter().map(|directory| format!("-I{}", Path::new(".").join(directory).display())),
        );
        arguments.extend(defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        arguments.extend_from_slice(self.arguments);
        Ok(Translation {
            program: self.program.to_owned(),
            arguments,
            source: source.to_owned(),
            include_dirs: self.include_dirs.to_vec(),
        })
    }
}

impl Translation {
    pub fn output(&self, out_dir: &Path) -> PathBuf {
        let about = serde_json::json!([self.program, self.arguments, self.source.to_string_lossy()]);
        out_dir.join(".spirv").join(format!("{:.32}.spv", blake3::hash(about.to_string().as_bytes()).to_hex().as_str()))
    }
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    tool: String,
    output: Option<blake3::Hash>,
    /// Without a digest, a file that must stay absent, since it would hide one that was included.
    inputs: BTreeMap<PathBuf, Option<blake3::Hash>>,
}

struct Tool {
    path: PathBuf,
    identity: String,
}

impl Tool {
    fn find(program: &str, root: &Path) -> Result<Self, String> {
        let refuse = |cause: &dyn std::fmt::Display| format!("cannot run the front end `{program}`: {cause}");
        let path = which::which_in(program, std::env::var_os("PATH"), root).map_err(|_| refuse(&"it was not found"))?;
        let found = path.metadata().map_err(|error| refuse(&error))?;
        // The file can be a script, or a small program over a library, so its version counts too.
        let version =
            Command::new(&path).arg("--version").stdin(Stdio::null()).output().map_err(|error| refuse(&error))?;
        let identity = format!("{} {:?} {}", found.len(), found.modified().ok(), blake3::hash(&version.stdout));
        Ok(Self { path, identity })
    }
}

#[derive(Default)]
pub struct Translated {
    pub ran: usize,
    pub skipped: usize,
    /// What the tool said, by the position of the translation.
    pub failures: HashMap<usize, String>,
    /// Every file on which some translation depends.
    pub inputs: BTreeSet<PathBuf>,
}

struct Translator<'a> {
    root: PathBuf,
    out_dir: PathBuf,
    tools: HashMap<&'a str, Tool>,
    started: SystemTime,
    /// Each input is read once in a build, so a digest does not stand for a file that was edited after `started`.
    digests: Mutex<HashMap<PathBuf, Option<blake3::Hash>>>,
}

fn digest_of(path: &Path) -> Option<blake3::Hash> {
    Some(blake3::Hasher::new().update_reader(fs::File::open(path).ok()?).ok()?.finalize())
}

/// Brings the SPIR-V of each translation up to date. An error is a tool that cannot be run at all.
pub fn translate(
    all: &[Translation],
    root: &Path,
    out_dir: &Path,
    threads: Option<NonZeroUsize>,
) -> Result<Translated, String> {
    if all.is_empty() {
        return Ok(Translated::default());
    }
    let started = SystemTime::now();
    let (root, out_dir) = (absolute(root)?, absolute(out_dir)?);
    let programs: BTreeSet<&str> = all.iter().map(|one| one.program.as_str()).collect();
    let tools = programs
        .into_iter()
        .map(|program| Ok((program, Tool::find(program, &root)?)))
        .collect::<Result<_, String>>()?;
    fs::create_dir_all(out_dir.join(".spirv")).map_err(|error| format!("{}: {error}", out_dir.display()))?;
    let translator = Translator { root, out_dir, tools, started, digests: Mutex::default() };

    let shared = Mutex::new((all.iter().enumerate(), Translated::default()));
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || {
        for (position, one) in std::iter::from_fn(|| lock().0.next()) {
            let result = if translator.is_current(one) { Ok(false) } else { translator.run(one).map(|()| true) };
            let translated = &mut lock().1;
            match result {
                Ok(true) => translated.ran += 1,
                Ok(false) => translated.skipped += 1,
                Err(said) => _ = translated.failures.insert(position, said),
            }
        }
    };
    let threads = threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    std::thread::scope(|scope| (0..threads.min(all.len())).for_each(|_| _ = scope.spawn(work)));
    let read = translator.digests.into_inner().unwrap_or_else(PoisonError::into_inner);
    let inputs = read.into_keys().map(|path| translator.root.join(path)).collect();
    Ok(Translated { inputs, ..std::mem::take(&mut lock().1) })
}

impl Translator<'_> {
    fn digest(&self, path: &Path) -> Option<blake3::Hash> {
        let mut digests = self.digests.lock().unwrap_or_else(PoisonError::into_inner);
        *digests.entry(path.to_owned()).or_insert_with(|| digest_of(&self.root.join(path)))
    }

    /// A tool that fails lists no inputs, so `--watch` follows the files that its messages name.
    fn note_named_files(&self, said: &str) {
        for path in said.split([':', '\n']).map(|word| Path::new(word.trim())) {
            if self.root.join(path).is_file() {
                self.digest(path);
            }
        }
    }

    fn is_current(&self, one: &Translation) -> bool {
        let output = one.output(&self.out_dir);
        let stamp = fs::read(output.with_extension("json")).ok().and_then(|text| serde_json::from_slice(&text).ok());
        stamp.is_some_and(|stamp: Stamp| {
            // Each is looked at, so that `--watch` knows them all.
            let changed = stamp.inputs.iter().filter(|(path, digest)| self.digest(path) != **digest).count();
            changed == 0
                && stamp.tool == self.tools[one.program.as_str()].identity
                && stamp.output == digest_of(&output)
        })
    }

    fn run(&self, one: &Translation) -> Result<(), String> {
        let (tool, output) = (&self.tools[one.program.as_str()], one.output(&self.out_dir));
        let scratch = |extension| output.with_extension(format!("{}.{extension}", std::process::id()));
        let (made, rule_file) = (scratch("new"), scratch("d"));
        let call = |more: &[&Path]| {
            let mut command = Command::new(&tool.path);
            command.args(&one.arguments).args(more).arg(Path::new(".").join(&one.source));
            let ended =
                command.current_dir(&self.root).stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
            let said = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
            if ended.status.success() {
                Ok(said)
            } else {
                Err(format!("{} failed ({}):\n{}", one.program, ended.status, said.trim()))
            }
        };
        let rule = if is_dxc(&one.program) {
            // dxc compiles nothing in a run that lists dependencies.
            call(&["-Fo".as_ref(), &made]).map(|_| call(&["-M".as_ref()]).unwrap_or_default())
        } else {
            call(&["-o".as_ref(), &made, "--depfile".as_ref(), &rule_file])
                .map(|_| fs::read_to_string(&rule_file).unwrap_or_default())
        };
        let placed = rule.and_then(|rule| {
            fs::rename(&made, &output)
                .map(|()| rule)
                .map_err(|error| format!("{} wrote no SPIR-V: {error}", one.program))
        });
        let _ = (fs::remove_file(made), fs::remove_file(rule_file));

        let read = prerequisites(&placed.inspect_err(|said| self.note_named_files(said))?);
        let inputs = with_rivals(one, &read).into_iter().map(|path| (path.clone(), self.digest(&path))).collect();
        let stamp = Stamp { tool: tool.identity.clone(), output: digest_of(&output), inputs };
        // Without a stamp the tool runs again, which is right if its inputs are unknown or were edited in this build.
        let edited = |path: &PathBuf| self.root.join(path).metadata().and_then(|found| found.modified());
        let is_settled = |path| edited(path).is_ok_and(|time| !(self.started..SystemTime::now()).contains(&time));
        let _ = match serde_json::to_vec(&stamp) {
            Ok(text) if !read.is_empty() && read.iter().all(is_settled) => {
                fs::write(output.with_extension("json"), text)
            }
            _ => fs::remove_file(output.with_extension("json")),
        };
        Ok(())
    }
}

/// The files that were read, and every other place where an `#include` of one of them may have looked.
fn with_rivals(one: &Translation, read: &[PathBuf]) -> BTreeSet<PathBuf> {
    let read: BTreeSet<_> = read.iter().chain([&one.source]).map(|path| without_dots(path)).collect();
    let parents = read.iter().filter_map(|path| path.parent());
    let directories: BTreeSet<_> =
        parents.chain(one.include_dirs.iter().map(PathBuf::as_path)).map(without_dots).collect();
    let included = read.iter().filter(|path| **path != without_dots(&one.source));
    let spellings =
        included.flat_map(|path| directories.iter().filter_map(move |directory| path.strip_prefix(directory).ok()));
    let rivals = spellings.flat_map(|spelling| directories.iter().map(move |directory| directory.join(spelling)));
    rivals.chain(read.iter().cloned()).collect()
}

/// The files after the colon of a rule for make.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let Some((_, list)) = rule.split_once(": ") else { return Vec::new() };
    let list = list.replace("\\\r\n", " ").replace("\\\n", " ").replace("\\ ", "\0");
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("\\:", ":").replace("$$", "$");
    list.split_ascii_whitespace().map(|word| unescape(word).into()).collect()
}
