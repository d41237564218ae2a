//! Orders a block so that the wave waits little: a list scheduler with a clock, whose priority is the graph's own order.
//!
//! That order is known to fit the registers, so a node only leaves it for a gain, and only if [`Registers`] has room.
//!
//! - Loads go in batches, each load with the few nodes that make its address, so that one round trip serves them all.
//!   A batch is gathered a latency before its first load is due, and filled up when something is about to wait for it.
//! - Where the next node would stall or need `s_nop`, a later one that need not goes first.
//! - An idle matrix core gets the next multiplication that is ready.
//! - A node takes a partner with it, if the two can be issued as one.
//!
//! ```text
//! a = load p                a = load p
//! b = a * a      becomes    r = q + 4      what the second load needs
//! r = q + 4                 c = load r
//! c = load r                b = a * a      one wait, for both
//! ```
//!
//! Every search has a fixed reach, so the time is linear.

use amdc_isa::Work;
use smallvec::SmallVec;

use super::graph::{Edge, Graph, Role};

const LOADS: [Work; 3] = [Work::MemoryLoad, Work::LdsLoad, Work::ScalarLoad];
const MEMORY: usize = 0;
const SCALAR: usize = 2;
/// For each kind of load: how far ahead it is looked for, and how many may be in flight.
const REACH: [usize; 3] = [384, 64, 96];
const BATCH: [usize; 3] = [32, 8, 8];
/// The most nodes that go early with one load, or with a partner.
const MOST_PREREQUISITES: usize = 24;
/// How many waiting nodes are looked at for one that need not stall, or for a partner.
const WINDOW: usize = 16;
const MATRIX_REACH: usize = 64;

/// What the graph does not know: the cost of a move, and which nodes go together.
pub trait Registers {
    /// Whether these nodes, in ascending order, can go before `here`, the first node that waits.
    fn have_room(&mut self, _moved: &[usize], _here: usize) -> bool {
        true
    }

    fn take_room(&mut self, _moved: &[usize], _here: usize) {}

    fn may_pair(&self, _node: usize) -> bool {
        false
    }

    /// A quick test, which spares most trials.
    fn may_pair_with(&self, _first: usize, _second: usize) -> bool {
        false
    }

    /// Makes the first node stand for both, if the two can be issued as one.
    fn pair(&mut self, _first: usize, _second: usize) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    /// It has its room, and goes in before any node that waits.
    Chosen,
    /// A load that nothing has waited for yet.
    InFlight,
    Done,
}

#[derive(Clone, Copy, Default)]
struct Clock {
    slots: u32,
    instructions: u32,
}

/// The nodes of one kind, in order, and how many of them are behind.
#[derive(Default)]
struct Queue {
    nodes: Nodes,
    passed: usize,
}

impl Queue {
    fn upcoming(&mut self, states: &[State]) -> Option<usize> {
        while states[*self.nodes.get(self.passed)?] != State::Waiting {
            self.passed += 1;
        }
        Some(self.nodes[self.passed])
    }
}

type Nodes = SmallVec<[usize; 8]>;

/// The second node of a pair is left out. Without `gathers_loads`, loads go early only to fill a stall.
pub fn order(graph: &Graph, registers: &mut impl Registers, gathers_loads: bool) -> Vec<u32> {
    let count = graph.nodes.len();
    let mut list = List {
        graph,
        registers,
        states: vec![State::Waiting; count],
        issued: vec![Clock::default(); count],
        now: Clock::default(),
        matrix_free_at: 0,
        here: 0,
        region_end: 0,
        loads: Default::default(),
        products: Queue::default(),
        has_products: graph.nodes.iter().any(|node| node.timing.work == Work::Matrix),
        in_flight: Default::default(),
        next_gathering: [0; 3],
        window: SmallVec::new(),
        window_end: 0,
        order: Vec::with_capacity(count),
    };
    for (number, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.role == Role::Pure) {
        match list.load_kind(number) {
            Some(kind) if gathers_loads => list.loads[kind].nodes.push(number),
            _ if node.timing.busy > 0 => list.products.nodes.push(number),
            _ => {}
        }
    }
    for here in 0..count {
        list.here = here;
        if here >= list.region_end {
            let barrier = graph.nodes[here..].iter().position(|node| node.role == Role::Barrier);
            list.region_end = barrier.map_or(count, |length| here + length);
        }
        if here.is_multiple_of(256) {
            amdc_interrupt::poll();
        }
        while list.states[here] == State::Waiting {
            list.advance();
        }
    }
    list.order
}

struct List<'a, R> {
    graph: &'a Graph,
    registers: &'a mut R,
    states: Vec<State>,
    issued: Vec<Clock>,
    now: Clock,
    matrix_free_at: u32,
    /// The first node that waits, and the next barrier.
    here: usize,
    region_end: usize,
    loads: [Queue; 3],
    /// Those for a matrix core, and whether there are any at all.
    products: Queue,
    has_products: bool,
    in_flight: [Nodes; 3],
    /// No batch is gathered ahead of need before this node: the last one still holds its registers, or a try has failed.
    next_gathering: [usize; 3],
    /// The first nodes that wait, as of the last look.
    window: SmallVec<[usize; WINDOW]>,
    window_end: usize,
    order: Vec<u32>,
}

impl<R: Registers> List<'_, R> {
    fn load_kind(&self, node: usize) -> Option<usize> {
        let timing = self.graph.nodes[node].timing;
        LOADS.iter().position(|&work| work == timing.work && timing.latency > 0)
    }

    fn advance(&mut self) {
        let here = self.here;
        // The quick loads go first, since the slow ones may wait for them.
        for kind in (0..LOADS.len()).rev() {
            if self.states[here] == State::Waiting && self.is_due(kind) {
                self.next_gathering[kind] = here + if kind == SCALAR { 1 } else { WINDOW };
                self.gather(kind);
            }
        }
        while self.states[here] == State::Waiting
            && let Some(kind) = self.awaited_loads(here)
        {
            self.gather(kind);
            self.land(kind);
        }
        if self.states[here] == State::Waiting {
            let next = self.ready_product().or_else(|| self.filler()).unwrap_or(here);
            if next != here {
                self.registers.take_room(&[next], here);
            }
            self.issue(next);
        }
    }

    fn is_due(&mut self, kind: usize) -> bool {
        let lead = || usize::from(self.graph.latencies.of_load(LOADS[kind])).min(REACH[kind]);
        let is_near = |load: usize| load > self.here && load < self.region_end.min(self.here + lead());
        self.in_flight[kind].is_empty()
            && self.here >= self.next_gathering[kind]
            && self.loads[kind].upcoming(&self.states).is_some_and(is_near)
    }

    /// The kind of some load that the node would be the first to wait for.
    fn awaited_loads(&self, node: usize) -> Option<usize> {
        if self.in_flight.iter().all(|loads| loads.is_empty()) {
            return None;
        }
        let mut values = self.graph.edges(node).iter().filter(|edge| edge.carries_value);
        self.load_kind(values.find(|edge| self.states[edge.from as usize] == State::InFlight)?.from as usize)
    }

    fn land(&mut self, kind: usize) {
        for load in self.in_flight[kind].drain(..) {
            self.states[load] = State::Done;
        }
    }

    /// Issues as many later loads as a batch and the registers can take.
    fn gather(&mut self, kind: usize) {
        let (end, mut chosen) = (self.region_end.min(self.here + REACH[kind]), SmallVec::<[usize; 32]>::new());
        let mut places = BATCH[kind].saturating_sub(self.in_flight[kind].len());
        self.loads[kind].upcoming(&self.states);
        for &load in &self.loads[kind].nodes[self.loads[kind].passed..] {
            if load >= end || places == 0 {
                break;
            }
            // A load from memory is worth the short wait for its descriptor.
            let is_free = |node: usize| match self.load_kind(node) {
                Some(other) => kind == MEMORY && other == SCALAR,
                None => true,
            };
            let Some(moved) = self.with_prerequisites(load, is_free) else { continue };
            if !self.registers.have_room(&moved, self.here) {
                break;
            }
            self.registers.take_room(&moved, self.here);
            for &node in &moved {
                self.states[node] = State::Chosen;
            }
            chosen.extend_from_slice(&moved);
            if kind != SCALAR {
                self.next_gathering[kind] = self.next_gathering[kind].max(load + 2);
            }
            places -= 1;
        }
        self.issue_chosen(&chosen);
    }

    /// A node that waits, with all that it needs first, in order. None unless those are pure, and `is_free` holds for
    /// each of them and for each unfinished one whose result they read.
    fn with_prerequisites(&self, last: usize, is_free: impl Fn(usize) -> bool) -> Option<Nodes> {
        let (mut nodes, mut next) = (Nodes::from_elem(last, 1), 0);
        while let Some(&node) = nodes.get(next) {
            if self.states[node] != State::Waiting || nodes.len() > MOST_PREREQUISITES {
                return None;
            }
            for edge in self.graph.edges(node) {
                let from = edge.from as usize;
                match self.states[from] {
                    State::Done => {}
                    State::Chosen | State::InFlight if !edge.carries_value || is_free(from) => {}
                    State::Waiting if nodes.contains(&from) => {}
                    State::Waiting if self.graph.nodes[from].role == Role::Pure && is_free(from) => nodes.push(from),
                    _ => return None,
                }
            }
            next += 1;
        }
        nodes.sort_unstable();
        Some(nodes)
    }

    /// In their order, but for stalls.
    fn issue_chosen(&mut self, chosen: &[usize]) {
        for (position, &first) in chosen.iter().enumerate() {
            while self.states[first] == State::Chosen {
                let is_smooth = |&node: &usize| self.states[node] == State::Chosen && self.stall(node) == Some(0);
                self.place(chosen[position..].iter().copied().take(WINDOW).find(is_smooth).unwrap_or(first));
            }
        }
    }

    /// What issuing the node now would cost. None if it needs a node that is not in, or a load that is in flight.
    fn stall(&self, node: usize) -> Option<u32> {
        let mut ready = self.now;
        for edge in self.graph.edges(node) {
            match self.states[edge.from as usize] {
                State::Waiting | State::Chosen => return None,
                State::InFlight if edge.carries_value => return None,
                _ => {}
            }
            let issued = self.issued[edge.from as usize];
            ready.slots = ready.slots.max(issued.slots + u32::from(edge.distance.slots));
            ready.instructions = ready.instructions.max(issued.instructions + 1 + u32::from(edge.distance.wait_states));
        }
        if self.graph.nodes[node].timing.busy > 0 {
            ready.slots = ready.slots.max(self.matrix_free_at);
        }
        // An `s_nop` takes space as well as time.
        let missing = ready.instructions - self.now.instructions;
        Some((ready.slots - self.now.slots).max(missing) + missing)
    }

    fn ready_product(&mut self) -> Option<usize> {
        let product = self.products.upcoming(&self.states)?;
        let is_near = product < self.region_end.min(self.here + MATRIX_REACH);
        (is_near && self.stall(product) == Some(0) && self.registers.have_room(&[product], self.here))
            .then_some(product)
    }

    fn renew_window(&mut self) {
        self.window.retain(|&mut node| self.states[node] == State::Waiting);
        self.window_end = self.window_end.max(self.here);
        while self.window.len() < WINDOW && self.window_end < self.region_end {
            if self.states[self.window_end] == State::Waiting {
                self.window.push(self.window_end);
            }
            self.window_end += 1;
        }
    }

    /// The first of the nodes that stall least, if that is less than the next one would.
    fn filler(&mut self) -> Option<usize> {
        let (mut least, mut best) = (self.stall(self.here).filter(|&stall| stall > 0)?, None);
        // Other waves run while one waits for a load, unless matrices leave no registers for them.
        let is_awaited_load = |edge: &Edge| {
            let (from, distance) = (edge.from as usize, u32::from(edge.distance.slots));
            edge.carries_value && self.load_kind(from).is_some() && self.issued[from].slots + distance > self.now.slots
        };
        if !self.has_products && self.graph.edges(self.here).iter().any(is_awaited_load) {
            return None;
        }
        self.renew_window();
        for &node in &self.window {
            if let Some(stall) = self.stall(node).filter(|&stall| stall < least)
                && self.registers.have_room(&[node], self.here)
            {
                (least, best) = (stall, Some(node));
            }
            if least == 0 {
                break;
            }
        }
        best
    }

    fn issue(&mut self, node: usize) {
        let Some((partner, first)) = self.find_partner(node) else { return self.place(node) };
        for &chosen in first.iter().chain([&node, &partner]) {
            self.states[chosen] = State::Chosen;
        }
        for earlier in first {
            self.issue(earlier);
        }
        self.wait_for(partner);
        self.place(node);
        (self.states[partner], self.issued[partner]) = (State::Done, self.issued[node]);
    }

    /// A node that is now one with this, and those that must go before the two.
    fn find_partner(&mut self, node: usize) -> Option<(usize, Nodes)> {
        if !self.registers.may_pair(node) {
            return None;
        }
        self.renew_window();
        let mut stalling = SmallVec::<[usize; WINDOW]>::new();
        for &other in &self.window {
            if other == node || !self.registers.may_pair_with(node, other) {
                continue;
            } else if self.stall(other) != Some(0) {
                stalling.push(other);
            } else if self.registers.pair(node, other) {
                return Some((other, Nodes::new()));
            }
        }
        for other in stalling {
            // The halves read before either writes, so the second may overwrite a source of the first.
            let was = std::mem::replace(&mut self.states[node], State::Chosen);
            let needed = self.with_prerequisites(other, |from| from != node && self.load_kind(from).is_none());
            self.states[node] = was;
            let Some(mut first) = needed else { continue };
            first.pop();
            let is_held = |from: usize| self.states[from] == State::Chosen || from == node;
            let mut before = first.iter().flat_map(|&earlier| self.graph.edges(earlier));
            let mut own = self.graph.edges(other).iter().filter(|edge| edge.from as usize != node);
            if !before.any(|edge| is_held(edge.from as usize))
                && !own.any(|edge| is_held(edge.from as usize))
                && self.registers.pair(node, other)
            {
                return Some((other, first));
            }
        }
        None
    }

    /// Moves the clock on to when the node's sources are there.
    fn wait_for(&mut self, node: usize) {
        for edge in self.graph.edges(node).iter().filter(|edge| edge.carries_value) {
            let (from, now) = (edge.from as usize, self.now);
            let needed = self.issued[from].instructions + 1 + u32::from(edge.distance.wait_states);
            let missing = needed.saturating_sub(now.instructions);
            self.now.instructions += missing;
            self.now.slots = (now.slots + missing).max(self.issued[from].slots + u32::from(edge.distance.slots));
            if self.states[from] == State::InFlight
                && let Some(kind) = self.load_kind(from)
            {
                self.land(kind);
            }
        }
    }

    fn place(&mut self, node: usize) {
        self.wait_for(node);
        let timing = self.graph.nodes[node].timing;
        if timing.busy > 0 {
            self.now.slots = self.now.slots.max(self.matrix_free_at);
            self.matrix_free_at = self.now.slots + u32::from(timing.busy);
        }
        self.issued[node] = self.now;
        self.now = Clock { slots: self.now.slots + u32::from(timing.issue), instructions: self.now.instructions + 1 };
        self.order.push(node as u32);
        self.states[node] = match self.load_kind(node) {
            Some(kind) => {
                self.in_flight[kind].push(node);
                State::InFlight
            }
            None => State::Done,
        };
    }
}
