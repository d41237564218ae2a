//! What is shared with other machines: finished outputs, shaders' SPIR-V, and the code of functions that take long to compile.
//!
//! The unit is an entry with a part for each target, so that one look-up serves any list of targets.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use amdc_ir::{Body, Context};
use amdc_target::{Target, WaveSize};

use crate::database::{Input, Query};
use crate::item::Item;
use crate::kept::Kept;
use crate::runner::Runner;
use crate::trail::{Record, add_records, trail_key};
use crate::{Digest, Outcome, Stage, encode, key_of};

/// A smaller function compiles in about the time of a round trip within one building.
const LEAST_INSTRUCTIONS: usize = 500;
/// Roughly, from `legalize` to `emit`, for one target.
const TIME_PER_INSTRUCTION: Duration = Duration::from_micros(2);
/// A compiler thread waits for the answer, so it asks only about work that takes this many round trips.
const ROUND_TRIPS_OF_WORK: u32 = 4;

pub type Blob = Arc<Vec<u8>>;

#[derive(Clone)]
pub struct Wanted {
    pub key: Digest,
    pub parts: Vec<String>,
}

pub struct Entry {
    pub key: Digest,
    pub parts: Vec<(String, Blob)>,
}

/// A cache that other machines use too.
pub trait Tier: Send + Sync {
    /// `None` while it cannot be reached.
    fn round_trip(&self) -> Option<Duration>;
    /// Blocks, and gives each part of each entry if it was found.
    fn fetch(&self, wanted: Vec<Wanted>) -> Vec<Vec<Option<Blob>>>;
    /// Does not block.
    fn publish(&self, entry: Entry);
}

/// Runs a stage that takes about `time`, unless another machine has its result.
pub(crate) fn ask_shared<I: Input<Facts = ()>>(
    runner: &Runner,
    query: Query<I>,
    time: Duration,
    input: I,
) -> Outcome<Item<I::Result>> {
    let Some((tier, store)) = runner.tier() else { return Ok(runner.ask(query, input)?.1) };
    let (key, part) = (input.key(), I::STAGE.name().to_owned());
    let mut is_new = store.get(&key).is_none();
    if is_new
        && tier.round_trip().is_some_and(|trip| trip < time)
        && let Some(blob) =
            tier.fetch(vec![Wanted { key, parts: vec![part.clone()] }]).into_iter().flatten().flatten().next()
    {
        Kept::encoded(store, I::STAGE, key, blob.to_vec()).record(store, &key);
        is_new = false;
    }
    let ((), result) = runner.ask(query, input)?;
    if is_new && let Some(blob) = Kept::read(store, I::STAGE, &key, |bytes| Some(Arc::new(bytes.to_vec()))) {
        tier.publish(Entry { key, parts: vec![(part, blob)] });
    }
    Ok(result)
}

/// The functions of one module that the tier lacks, and will be given.
///
/// A function's part is its trail: the records that lead from its simplified body to its code, and that code. The results
/// in between are computed if a later stage misses. There is no record of `verify`, so it runs on arrival.
pub(crate) struct Sharing(Vec<Option<Wanted>>);

fn marker(wanted: &Wanted) -> Digest {
    key_of("function was shared", &(wanted.key, &wanted.parts))
}

impl Sharing {
    /// Asks for all the large functions at once, and puts what is found in the store, where the stages will find it.
    pub fn fetch<'a>(
        runner: &Runner,
        targets: impl Iterator<Item = Target>,
        wave: Option<WaveSize>,
        functions: impl Iterator<Item = (Item<Body>, &'a Context)>,
    ) -> Self {
        let Some((tier, store)) = runner.tier() else { return Self(Vec::new()) };
        let parts: Vec<_> = targets.map(|target| target.to_string()).collect();
        let (mut instructions, mut trail_keys) = (0, Vec::new());
        let want = |(body, context): (Item<Body>, &Context)| {
            let wanted = Wanted { key: key_of("shared function", &(&body, context, wave)), parts: parts.clone() };
            let is_new = store.get(&marker(&wanted)).is_none();
            let size = is_new.then(|| body.get().ok())??.insts().len();
            (size >= LEAST_INSTRUCTIONS).then(|| {
                instructions += size;
                trail_keys.push(trail_key(&body));
                wanted
            })
        };
        let mut lacking: Vec<_> = functions.map(want).collect();
        let work = TIME_PER_INSTRUCTION.mul_f64((instructions * parts.len()) as f64);
        if instructions > 0 && tier.round_trip().is_some_and(|time| ROUND_TRIPS_OF_WORK * time < work) {
            let found = tier.fetch(lacking.iter().flatten().cloned().collect());
            for ((slot, mut blobs), key) in lacking.iter_mut().filter(|slot| slot.is_some()).zip(found).zip(trail_keys)
            {
                blobs.dedup();
                for blob in blobs.iter().flatten() {
                    add_records(store, &key, &without_verify(postcard::from_bytes(blob).unwrap_or_default()));
                }
                if let Some(wanted) = slot.take_if(|_| blobs.iter().all(Option::is_some)) {
                    store.put_record(&marker(&wanted), Vec::new());
                }
            }
        }
        Self(lacking)
    }

    /// Runs the stages of the function at a position, and publishes their trail if the tier lacks it.
    pub fn compile<T, E>(
        &self,
        runner: &Runner,
        position: usize,
        stages: impl FnOnce(&Runner) -> Result<T, E>,
    ) -> Result<T, E> {
        let (Some(Some(wanted)), Some((tier, store))) = (self.0.get(position), runner.tier()) else {
            return stages(runner);
        };
        let journal = Arc::new(Mutex::default());
        let result = stages(&runner.with_journal(journal.clone()))?;
        let trail = without_verify(std::mem::take(&mut *journal.lock().unwrap_or_else(PoisonError::into_inner)));
        if !trail.is_empty() {
            let blob = Arc::new(encode(&trail));
            let parts = wanted.parts.iter().map(|part| (part.clone(), blob.clone())).collect();
            tier.publish(Entry { key: wanted.key, parts });
            store.put_record(&marker(wanted), Vec::new());
        }
        Ok(result)
    }
}

fn without_verify(mut records: Vec<Arc<Record>>) -> Vec<Arc<Record>> {
    records.retain(|record| record.stage != Stage::Verify);
    records
}
