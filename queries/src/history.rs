//! What a file was last built from, and so why each of its functions had to be compiled again.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::{Count, Digest, IDENTITY, Job, Stage, Store, encode, key_of};

/// One function's way through the pipeline.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub function: String,
    pub counts: Vec<Count>,
    /// Empty if no stage ran.
    pub cause: String,
}

/// Each function's counts, as its stages finish.
#[derive(Default)]
pub(crate) struct Trace(Mutex<std::collections::BTreeMap<String, Vec<Count>>>);

impl Trace {
    pub fn add(&self, function: &str, counts: Vec<Count>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(function.to_owned()).or_default().extend(counts);
    }
}

/// Every release must be able to tell that another one wrote this, so `compiler` stays first.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Build {
    compiler: String,
    source: Digest,
    options: Vec<u8>,
    targets: Vec<Vec<u8>>,
}

/// The digest of each function's parsed body.
pub(crate) type Bodies = Vec<(String, Option<Digest>)>;

/// Unlike other keys, this one outlives the compiler's identity, and its value changes.
fn label_key(label: &[u8]) -> Digest {
    blake3::derive_key("amdc last build of a file", label).into()
}

pub(crate) fn bodies_key(source: &Digest) -> Digest {
    key_of("bodies", source)
}

impl Build {
    pub fn new(job: &Job, source: &Digest) -> Self {
        Self {
            compiler: IDENTITY.to_owned(),
            source: *source,
            options: encode(&job.options),
            targets: job.targets.iter().map(encode).collect(),
        }
    }

    pub fn last(store: &Store, label: &[u8]) -> Option<Self> {
        postcard::from_bytes(&store.get(&label_key(label))?).ok()
    }

    pub fn record(&self, store: &Store, label: &[u8]) {
        if !label.is_empty() && Self::last(store, label).as_ref() != Some(self) {
            store.put_record(&label_key(label), &encode(self));
        }
    }

    pub fn explain(&self, last: Option<&Self>, store: &Store, trace: &Trace) -> Vec<Explanation> {
        let bodies = |build: &Self| -> std::collections::HashMap<_, _> {
            let stored =
                store.get(&bodies_key(&build.source)).and_then(|bytes| postcard::from_bytes::<Bodies>(&bytes).ok());
            stored.into_iter().flatten().collect()
        };
        let (before, now) = (last.map(bodies).unwrap_or_default(), bodies(self));
        let cause = |function: &String, counts: &[Count]| {
            let Some(first) = counts.iter().find(|count| count.computed > 0).map(|count| count.stage) else {
                return "";
            };
            let Some(last) = last else { return "the file was not built before" };
            let has_new_target = self.targets.iter().any(|target| !last.targets.contains(target));
            match first {
                _ if last.compiler != self.compiler => "the compiler changed",
                Stage::Simplify if !before.is_empty() && !before.contains_key(function) => "the function is new",
                Stage::Simplify if !before.is_empty() && before.get(function) != now.get(function) => {
                    "its body changed"
                }
                Stage::Simplify if last.source != self.source => {
                    "an inlined callee or a constant that it reads changed"
                }
                _ if last.options != self.options => "an option changed",
                _ if first > Stage::Simplify && has_new_target => "the target differs in a trait that this stage reads",
                Stage::Legalize if last.source != self.source => {
                    "its context changed: LDS layout, callees' inputs or work-group size"
                }
                _ => "nothing changed, but the cache has dropped its results",
            }
        };
        let traced = trace.0.lock().unwrap_or_else(PoisonError::into_inner);
        let explanation = |(function, counts): (&String, &Vec<Count>)| Explanation {
            function: function.clone(),
            counts: counts.clone(),
            cause: cause(function, counts).to_owned(),
        };
        traced.iter().map(explanation).collect()
    }
}
