//! What a job compiles: one file, or a file with all that it may include.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use amdc_glsl::{Outline, Outliner, Unit, gist};
use bytes::Bytes;

use crate::item::Item;
use crate::runner::Runner;
use crate::{Digest, encode};

/// Each is about as large as the source, and a source seldom has more than a few.
const OUTLINES_KEPT: usize = 16;

/// Clones share all that has been worked out about it.
#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    bytes: Arc<Bytes>,
    digest: OnceLock<Digest>,
    tree: Option<Arc<Unit>>,
    gists: OnceLock<Gists>,
    outliner: OnceLock<Option<Outliner>>,
    /// By the permutations' own macros that stay visible in them.
    outlines: Mutex<BTreeMap<BTreeSet<String>, Option<Arc<Outlined>>>>,
}

pub(crate) struct Outlined {
    pub outline: Outline,
    pub source: Source,
}

/// What of a tree GLSL's preprocessor can notice.
pub(crate) struct Gists {
    /// `None` for a path that leads nowhere.
    pub files: BTreeMap<String, Option<Digest>>,
    /// Of all files, with their paths.
    pub whole: Digest,
    /// A file may ask for a line's number, so the digests are those of the exact bytes.
    pub are_exact: bool,
}

impl Source {
    pub fn new(content: impl Into<Bytes>) -> Self {
        Self::with(content.into(), None)
    }

    /// `encoded` stands for the tree in every key, so it must hold all of it.
    pub fn of_tree(encoded: Vec<u8>, tree: Unit) -> Self {
        Self::with(encoded.into(), Some(Arc::new(tree)))
    }

    fn with(bytes: Bytes, tree: Option<Arc<Unit>>) -> Self {
        Self(Arc::new(Shared {
            bytes: Arc::new(bytes),
            digest: OnceLock::new(),
            tree,
            gists: OnceLock::new(),
            outliner: OnceLock::new(),
            outlines: Mutex::default(),
        }))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| blake3::hash(self.bytes()))
    }

    pub fn tree(&self) -> Option<&Arc<Unit>> {
        self.0.tree.as_ref()
    }

    pub(crate) fn item(&self, runner: &Runner) -> Item<Bytes> {
        match runner.session {
            Some(_) => Item::Lent(self.digest(), Arc::downgrade(&self.0.bytes)),
            None => Item::Plain(self.0.bytes.clone()),
        }
    }

    /// The tree's outline for a permutation, if it has one.
    pub(crate) fn outline(&self, preamble: &str) -> Option<Arc<Outlined>> {
        let outliner = self.0.outliner.get_or_init(|| Outliner::new(self.tree()?.clone())).as_ref()?;
        let (macros, mut known) =
            (outliner.macros_of(preamble)?, self.0.outlines.lock().unwrap_or_else(PoisonError::into_inner));
        if known.len() > OUTLINES_KEPT {
            known.clear();
        }
        let make = |macros: &BTreeSet<String>| {
            let outline = outliner.outline(macros)?;
            Some(Arc::new(Outlined { source: Self::of_tree(encode(&outline.unit), outline.unit.clone()), outline }))
        };
        known.entry(macros).or_insert_with_key(make).clone()
    }

    pub(crate) fn gists(&self) -> &Gists {
        self.0.gists.get_or_init(|| {
            let contents = || self.tree().into_iter().flat_map(|tree| &tree.files);
            let gists: Vec<_> = contents().map(|(_, content)| content.as_deref().map(gist)).collect();
            let are_exact = gists.iter().flatten().any(|gist| gist.may_count_lines);
            let digests = contents().zip(gists).map(|((path, content), gist)| {
                (
                    path.clone(),
                    if are_exact { content.as_deref().map(blake3::hash) } else { gist.map(|gist| gist.digest) },
                )
            });
            let files = digests.collect();
            Gists { whole: blake3::hash(&encode(&files)), files, are_exact }
        })
    }
}
