//! The record of a file's finished outputs, which spares asking any stage.

use std::sync::Arc;

use amdc_spirv::Reflection;
use serde::{Deserialize, Serialize};

use crate::item::Item;
use crate::kept::Kept;
use crate::{Digest, Emit, Job, Outcome, Output, Stage, Store, encode, key_of};

#[derive(Default)]
pub struct Outputs {
    /// One for each of a job's targets, but for those that do not suit the file. Its digest is the key of its record.
    pub items: Vec<Option<Item<Output>>>,
    /// It holds the module's names, so it joins the outputs only after every stage.
    pub reflection: Option<Reflection>,
}

/// For one source and one set of options.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    reflection: Option<Reflection>,
    /// Each choice of a target that has been made, encoded, and its output if the target suits the file.
    outputs: Vec<(Vec<u8>, Option<Digest>)>,
}

pub fn outputs_key(job: &Job, source: &Digest) -> Digest {
    key_of("finished outputs", &(source, &job.options))
}

/// An output that is no result of `link` on this machine, stored as if it were.
pub fn keep(store: &Store, output: Output) -> Item<Output> {
    let bytes = encode(&output);
    let key = key_of("given output", &blake3::hash(&bytes));
    Kept::encoded(store, Stage::Link, key, bytes).record(store, &key);
    Item::Held(key, Arc::new(output))
}

impl Outputs {
    /// Nothing unless the store has every one.
    pub fn recall(store: &Store, job: &Job, source: &Digest) -> Option<Outputs> {
        let Record { reflection, outputs } = store.get_decoded(&outputs_key(job, source))?;
        let item = |choice| {
            let choice = encode(choice);
            let Some(key) = outputs.iter().find(|(known, _)| *known == choice)?.1 else { return Some(None) };
            let output = Kept::read(store, Stage::Link, &key, |bytes| postcard::from_bytes(bytes).ok())?;
            Some(Some(Item::Held(key, Arc::new(output))))
        };
        let items: Vec<_> = job.targets.iter().map(item).collect::<Option<_>>()?;
        (!job.explain && items.iter().any(Option::is_some)).then_some(Outputs { items, reflection })
    }

    /// There may be fewer of them than the job has targets.
    pub fn record(&self, store: &Store, job: &Job, source: &Digest) {
        if matches!(job.options.emit, Emit::Stage(_)) {
            return;
        }
        let place = |(choice, item): (_, &Option<Item<Output>>)| (encode(choice), item.as_ref().and_then(Item::digest));
        let new: Vec<_> = job.targets.iter().zip(&self.items).map(place).collect();
        store.update_record(&outputs_key(job, source), |mut record: Record| {
            record.outputs.retain(|(old, _)| new.iter().all(|(choice, _)| choice != old));
            record.outputs.extend(new);
            record.reflection = self.reflection.clone().or(record.reflection);
            encode(&record)
        });
    }

    pub fn into_values(self) -> Outcome<Vec<Option<Output>>> {
        let whole = |item: Item<Output>| Ok(Output { reflection: self.reflection.clone(), ..item.into_value()? });
        self.items.into_iter().map(|item| item.map(whole).transpose()).collect()
    }
}
