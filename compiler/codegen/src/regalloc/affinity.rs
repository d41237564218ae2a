//! Groups the temporaries that want registers at fixed distances from each other.
//!
//! A phi and its operands want the same register, and the dwords of a tuple want neighbours. A group is a row of
//! places, as wide as its widest tuple. It is only a wish: the allocator copies wherever it cannot be granted.

use std::ops::Range;

use amdc_machine::{Attributes, Function, Kind, Operand, Tuples, pseudo};

use super::liveness::Liveness;
use super::set::{FILE_SIZE, RegisterSet};

pub const NO_GROUP: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Group {
    pub width: u8,
    /// The register of the first place, once a member has one.
    pub base: Option<u8>,
    /// Until these have their registers, other values keep out of the row if they can.
    pub members_to_come: u32,
    pub crosses_call: bool,
}

impl Group {
    /// The registers of its places, as far as the file reaches; none before it has a base.
    pub fn row(&self) -> Range<usize> {
        self.base.map(usize::from).map_or(0..0, |base| base..FILE_SIZE.min(base + usize::from(self.width)))
    }
}

pub struct Affinities {
    /// Each temporary's group and place.
    pub places: Vec<(u32, u8)>,
    pub groups: Vec<Group>,
    /// The registers that calls and returns want their values in.
    pub pinned: RegisterSet,
}

/// A union-find node: a row that lies at `offset` in its parent's.
#[derive(Clone, Copy)]
struct Row {
    parent: u32,
    offset: u8,
    width: u8,
    /// Where in `Forest::extents` its places' are.
    extents: u32,
}

struct Forest<'a> {
    rows: Vec<Row>,
    /// For each place of a row, the hull of the positions where its members are live.
    extents: Vec<(u32, u32)>,
    /// Each temporary's first row, and its place there.
    places: Vec<(u32, u8)>,
    liveness: &'a Liveness,
    alignment: &'a dyn Fn(usize) -> usize,
}

impl Affinities {
    pub fn new(function: &Function, liveness: &Liveness, kind: Kind, alignment: &dyn Fn(usize) -> usize) -> Affinities {
        let places = vec![(NO_GROUP, 0); function.temp_count as usize];
        let mut forest = Forest { rows: Vec::new(), extents: Vec::new(), places, liveness, alignment };
        let own = |operand: &Operand| operand.temp_of(kind);
        let wishing = liveness.mentions.iter().filter(|mention| mention.has_wishes);
        let wishing = wishing.map(|mention| &function.insts[mention.position as usize]);
        for inst in wishing.clone().filter(|inst| inst.op == pseudo::PHI || inst.is(Attributes::TIED)) {
            let mut join = |defs: &[Operand], srcs: &[Operand]| {
                for (def, src) in defs.iter().cycle().zip(srcs) {
                    if let (Some(def), Some(src)) = (own(def), own(src)) {
                        let (a, b) = (forest.place_of(def), forest.place_of(src));
                        forest.unite(a, b, true);
                    }
                }
            };
            if inst.op == pseudo::PHI {
                join(function.defs(inst), function.srcs(inst));
            }
            for tie in function.ties(inst) {
                join(function.tuple_at(tie.def), function.tuple_at(tie.src));
            }
        }
        let mut pins = Vec::new();
        for inst in wishing {
            let operands = &function.operands[inst.operands()];
            for tuple in Tuples(operands).filter(|tuple| tuple.len() > 1 && tuple[0].kind == kind) {
                forest.add_tuple(tuple);
            }
            if matches!(
                inst.op,
                pseudo::CALL | pseudo::CHAIN_CALL | pseudo::RETURN | pseudo::RUN_ON | pseudo::INLINE_ASM
            ) || inst.op == amdc_isa::op::V_DIV_FMAS_F32
                || inst.op == amdc_isa::op::V_DIV_FMAS_F64
            {
                let pinned = function.srcs(inst).iter().filter(|src| src.is_pinned());
                pins.extend(pinned.filter_map(|src| Some((own(src)?, src.register.index() as u8))));
            }
        }
        for &(temp, _) in &pins {
            _ = forest.place_of(temp);
        }
        let mut affinities = forest.into_groups();
        for (temp, register) in pins.into_iter().rev() {
            let (group, place) = affinities.places[temp];
            let group = &mut affinities.groups[group as usize];
            let base =
                register.checked_sub(place).filter(|&base| usize::from(base) % alignment(group.width.into()) == 0);
            group.base = if group.crosses_call { None } else { base };
            affinities.pinned.insert(register.into());
        }
        affinities
    }
}

impl Forest<'_> {
    fn new_row(&mut self, width: usize) -> u32 {
        let row = self.rows.len() as u32;
        self.rows.push(Row { parent: row, offset: 0, width: width as u8, extents: self.extents.len() as u32 });
        self.extents.resize(self.extents.len() + width, (u32::MAX, 0));
        row
    }

    #[inline]
    fn place_of(&mut self, temp: usize) -> (u32, u8) {
        if self.places[temp].0 == NO_GROUP {
            let row = self.new_row(1);
            self.extents[self.rows[row as usize].extents as usize] = self.liveness.extents[temp];
            self.places[temp] = (row, 0);
        }
        self.places[temp]
    }

    #[inline]
    fn find(&mut self, (mut row, mut place): (u32, u8)) -> (u32, u8) {
        while self.rows[row as usize].parent != row {
            let above = self.rows[self.rows[row as usize].parent as usize];
            let this = &mut self.rows[row as usize];
            (this.parent, this.offset) = (above.parent, this.offset + above.offset);
            (row, place) = (this.parent, place + this.offset);
        }
        (row, place)
    }

    fn add_tuple(&mut self, tuple: &[Operand]) {
        let row = self.new_row(tuple.len());
        for (place, temp) in (0..).zip(tuple).filter_map(|(place, dword)| Some((place, dword.temp()?))) {
            let member = self.place_of(temp);
            self.unite((row, place), member, false);
        }
    }

    /// Makes two places one, if the narrower row fits in the wider. Hulls overstate a phi's conflicts, so `insists`.
    #[inline]
    fn unite(&mut self, a: (u32, u8), b: (u32, u8), insists: bool) {
        let (mut a, mut b) = (self.find(a), self.find(b));
        if (self.rows[a.0 as usize].width, b.0) < (self.rows[b.0 as usize].width, a.0) {
            (a, b) = (b, a);
        }
        let (wide, narrow) = (self.rows[a.0 as usize], self.rows[b.0 as usize]);
        let Some(offset) = a.1.checked_sub(b.1) else { return };
        if a.0 == b.0
            || offset + narrow.width > wide.width
            || usize::from(offset) & ((self.alignment)(narrow.width.into()) - 1) != 0
        {
            return;
        }
        let pairs = (0..usize::from(narrow.width))
            .map(|place| (wide.extents as usize + usize::from(offset) + place, narrow.extents as usize + place));
        let overlap =
            |(x, y): (usize, usize)| self.extents[x].0 < self.extents[y].1 && self.extents[y].0 < self.extents[x].1;
        if !insists && pairs.clone().any(overlap) {
            return;
        }
        for (x, y) in pairs {
            self.extents[x] = (self.extents[x].0.min(self.extents[y].0), self.extents[x].1.max(self.extents[y].1));
        }
        self.rows[b.0 as usize] = Row { parent: a.0, offset, ..narrow };
    }

    fn into_groups(mut self) -> Affinities {
        let each = |row: &Row| Group { width: row.width, base: None, members_to_come: 0, crosses_call: false };
        let mut groups: Vec<Group> = self.rows.iter().map(each).collect();
        for temp in 0..self.places.len() {
            if self.places[temp].0 != NO_GROUP {
                self.places[temp] = self.find(self.places[temp]);
                let group = &mut groups[self.places[temp].0 as usize];
                group.members_to_come += 1;
                group.crosses_call |= self.liveness.crosses_call[temp];
            }
        }
        Affinities { places: self.places, groups, pinned: RegisterSet::EMPTY }
    }
}
