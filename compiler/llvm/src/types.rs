//! LLVM's types, interned, and their layout in AMDGPU's memory.

use std::rc::Rc;

use amdc_ir::{AddressSpace, Type};
use rustc_hash::FxHashMap;

use crate::{NESTING_LIMIT, Result, invalid, too_large, unsupported};

/// The most scalars and vectors in an aggregate that is used as a value.
const LEAF_LIMIT: u64 = 4096;
const SIZE_LIMIT: u64 = 1 << 48;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeId(u32);

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Void,
    Label,
    Metadata,
    Token,
    Half,
    Bfloat,
    Float,
    Double,
    Int(u32),
    Pointer(u32),
    Vector(TypeId, u32),
    Array(TypeId, u64),
    Struct {
        fields: Rc<[TypeId]>,
        packed: bool,
    },
    Function {
        result: TypeId,
        params: Rc<[TypeId]>,
        is_variadic: bool,
    },
    /// A named struct without a body, so far.
    Opaque,
    /// Valid in LLVM, but nothing that a GPU computes with.
    Foreign(&'static str),
}

/// What a scalar, or each element of a vector, is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Int,
    Float,
    Bfloat,
    Pointer,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The distance between neighbours in an array.
    pub size: u64,
    pub align: u64,
    leaves: u64,
    depth: u32,
}

/// A scalar or vector within an aggregate.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: TypeId,
    pub offset: u64,
}

struct Entry {
    kind: Kind,
    name: Option<String>,
    /// Void for all but scalars, vectors and tokens.
    ir: Type,
    class: Class,
    layout: Option<Layout>,
    /// For a struct that has been laid out: each field's byte offset, and the number of leaves before it.
    fields: Vec<(u64, u64)>,
}

pub struct Types {
    entries: Vec<Entry>,
    interned: FxHashMap<Kind, TypeId>,
}

impl TypeId {
    pub const VOID: Self = Self(0);
    pub const LABEL: Self = Self(1);
    pub const METADATA: Self = Self(2);
    pub const TOKEN: Self = Self(3);
    pub const HALF: Self = Self(4);
    pub const BFLOAT: Self = Self(5);
    pub const FLOAT: Self = Self(6);
    pub const DOUBLE: Self = Self(7);
    pub const I1: Self = Self(8);
    pub const I8: Self = Self(9);
    pub const I16: Self = Self(10);
    pub const I32: Self = Self(11);
    pub const I64: Self = Self(12);
    const FIRST_POINTER: u32 = 13;
}

impl Types {
    pub fn new() -> Self {
        use Kind::*;
        let mut types = Self { entries: Vec::with_capacity(64), interned: FxHashMap::default() };
        let fixed =
            [Void, Label, Metadata, Token, Half, Bfloat, Float, Double, Int(1), Int(8), Int(16), Int(32), Int(64)];
        for kind in fixed.into_iter().chain((0..10).map(Pointer)) {
            types.intern(kind);
        }
        types
    }

    pub fn intern(&mut self, kind: Kind) -> TypeId {
        if let Some(&id) = self.interned.get(&kind) {
            return id;
        }
        let id = self.push(kind.clone(), None);
        self.interned.insert(kind, id);
        id
    }

    fn push(&mut self, kind: Kind, name: Option<String>) -> TypeId {
        let (ir, class) = match kind {
            Kind::Half => (Type::S16, Class::Float),
            Kind::Bfloat => (Type::S16, Class::Bfloat),
            Kind::Float => (Type::S32, Class::Float),
            Kind::Double => (Type::S64, Class::Float),
            Kind::Token => (Type::S32, Class::Other),
            Kind::Int(bits) => (Type::scalar(bits), Class::Int),
            Kind::Pointer(space) => (Type::pointer(AddressSpace::from_number(space)), Class::Pointer),
            Kind::Vector(element, lanes) => (self.ir(element).vector(lanes), self.class(element)),
            _ => (Type::VOID, Class::Other),
        };
        let layout = (!ir.is_void()).then(|| {
            let natural = u64::from(ir.bytes()).next_power_of_two();
            let align = if matches!(kind, Kind::Int(_)) { natural.min(8) } else { natural };
            Layout { size: u64::from(ir.bytes()).next_multiple_of(align), align, leaves: 1, depth: 0 }
        });
        self.entries.push(Entry { kind, name, ir, class, layout, fields: Vec::new() });
        TypeId(self.entries.len() as u32 - 1)
    }

    #[inline]
    pub fn int(&mut self, bits: u64) -> Result<TypeId> {
        match bits {
            32 => Ok(TypeId::I32),
            64 => Ok(TypeId::I64),
            1 => Ok(TypeId::I1),
            8 => Ok(TypeId::I8),
            16 => Ok(TypeId::I16),
            0 => invalid("an integer type needs at least one bit"),
            _ if bits > Type::MAX_BITS.into() => too_large(format!("integers are limited to {} bits", Type::MAX_BITS)),
            _ => Ok(self.intern(Kind::Int(bits as u32))),
        }
    }

    pub fn pointer(&mut self, space: u32) -> TypeId {
        if space < 10 { TypeId(TypeId::FIRST_POINTER + space) } else { self.intern(Kind::Pointer(space)) }
    }

    pub fn vector(&mut self, element: TypeId, lanes: u64) -> Result<TypeId> {
        if matches!(self.kind(element), Kind::Foreign(_)) {
            return Ok(element);
        }
        if self.class(element) == Class::Other || self.ir(element).is_vector() || lanes == 0 {
            return invalid(format!("there is no vector of {lanes} x {}", self.name(element)));
        }
        if lanes.saturating_mul(self.ir(element).dwords().max(1).into()) > Type::MAX_LANES.into() {
            return too_large(format!("vectors are limited to {} elements, and as many dwords", Type::MAX_LANES));
        }
        Ok(self.intern(Kind::Vector(element, lanes as u32)))
    }

    /// `element` in the shape of `like`.
    pub fn shaped_like(&mut self, like: TypeId, element: TypeId) -> TypeId {
        match *self.kind(like) {
            Kind::Vector(_, lanes) => self.intern(Kind::Vector(element, lanes)),
            _ => element,
        }
    }

    pub fn new_named(&mut self, name: String) -> TypeId {
        self.push(Kind::Opaque, Some(name))
    }

    pub fn set_body(&mut self, id: TypeId, fields: Rc<[TypeId]>, packed: bool) {
        self.entries[id.0 as usize].kind = Kind::Struct { fields, packed };
    }

    #[inline]
    pub fn kind(&self, id: TypeId) -> &Kind {
        &self.entries[id.0 as usize].kind
    }

    /// Void unless the type is a scalar or a vector.
    #[inline]
    pub fn ir(&self, id: TypeId) -> Type {
        self.entries[id.0 as usize].ir
    }

    #[inline]
    pub fn class(&self, id: TypeId) -> Class {
        self.entries[id.0 as usize].class
    }

    pub fn is_float(&self, id: TypeId) -> bool {
        matches!(self.class(id), Class::Float | Class::Bfloat)
    }

    pub fn element(&self, id: TypeId) -> TypeId {
        if let Kind::Vector(element, _) = *self.kind(id) { element } else { id }
    }

    #[inline]
    pub fn layout(&mut self, id: TypeId) -> Result<Layout> {
        match self.entries[id.0 as usize].layout {
            Some(layout) => Ok(layout),
            None => self.lay_out(id, 0),
        }
    }

    fn lay_out(&mut self, id: TypeId, depth: u32) -> Result<Layout> {
        let too_deep = || too_large(format!("a type contains itself, or nests more than {NESTING_LIMIT} deep"));
        if let Some(layout) = self.entries[id.0 as usize].layout {
            return Ok(layout);
        }
        if depth > NESTING_LIMIT {
            return too_deep();
        }
        let mut layout = Layout { size: 0, align: 1, leaves: 0, depth: 1 };
        match self.kind(id).clone() {
            Kind::Array(element, count) => {
                let element = self.lay_out(element, depth + 1)?;
                let (size, leaves) = (element.size.saturating_mul(count), element.leaves.saturating_mul(count));
                layout = Layout { size, leaves, align: element.align, depth: element.depth + 1 };
            }
            Kind::Struct { fields, packed } => {
                let mut places = Vec::with_capacity(fields.len());
                for &field in fields.iter() {
                    let field = self.lay_out(field, depth + 1)?;
                    let align = if packed { 1 } else { field.align };
                    let offset = layout.size.next_multiple_of(align);
                    places.push((offset, layout.leaves));
                    layout = Layout {
                        size: (offset + field.size).min(2 * SIZE_LIMIT),
                        align: layout.align.max(align),
                        leaves: layout.leaves.saturating_add(field.leaves),
                        depth: layout.depth.max(field.depth + 1),
                    };
                }
                layout.size = layout.size.next_multiple_of(layout.align);
                self.entries[id.0 as usize].fields = places;
            }
            Kind::Foreign(name) => return unsupported(format!("the type {name} is not supported")),
            _ => return invalid(format!("the type {} has no size", self.name(id))),
        }
        if layout.size > SIZE_LIMIT {
            return too_large(format!("the type {} is larger than 2^48 bytes", self.name(id)));
        }
        if layout.depth > NESTING_LIMIT {
            return too_deep();
        }
        self.entries[id.0 as usize].layout = Some(layout);
        Ok(layout)
    }

    /// A member of an array, struct or vector: its type, its byte offset, and the number of leaves before it.
    pub fn member(&mut self, id: TypeId, index: u64) -> Result<(TypeId, u64, u64)> {
        self.layout(id)?;
        let entry = &self.entries[id.0 as usize];
        match entry.kind {
            Kind::Struct { ref fields, .. } if index < fields.len() as u64 => {
                let (offset, leaves) = entry.fields[index as usize];
                Ok((fields[index as usize], offset, leaves))
            }
            Kind::Array(element, count) if index < count => {
                let layout = self.layout(element)?;
                Ok((element, layout.size * index, layout.leaves * index))
            }
            Kind::Vector(element, lanes) if index < lanes.into() => {
                Ok((element, u64::from(self.ir(element).bytes()) * index, 0))
            }
            _ => invalid(format!("the type {} has no member {index}", self.name(id))),
        }
    }

    pub fn member_count(&self, id: TypeId) -> Option<u64> {
        match self.kind(id) {
            Kind::Struct { fields, .. } => Some(fields.len() as u64),
            Kind::Array(_, count) => Some(*count),
            Kind::Vector(_, lanes) => Some((*lanes).into()),
            _ => None,
        }
    }

    /// How many IR values a value of this type is.
    pub fn leaf_count(&mut self, id: TypeId) -> Result<usize> {
        if id == TypeId::VOID {
            return Ok(0);
        }
        match self.layout(id)?.leaves {
            count @ ..=LEAF_LIMIT => Ok(count as usize),
            _ => too_large(format!("an aggregate value is limited to {LEAF_LIMIT} members")),
        }
    }

    pub fn leaves(&mut self, id: TypeId) -> Result<smallvec::SmallVec<[Leaf; 4]>> {
        let mut leaves = smallvec::SmallVec::new();
        let mut pending = smallvec::SmallVec::<[Leaf; 4]>::from_buf_and_len([Leaf { ty: id, offset: 0 }; 4], 1);
        while let Some(leaf) = pending.pop() {
            if !self.ir(leaf.ty).is_void() {
                leaves.push(leaf);
            } else if self.leaf_count(leaf.ty)? > 0 {
                for index in (0..self.member_count(leaf.ty).unwrap_or(0)).rev() {
                    let (ty, offset, _) = self.member(leaf.ty, index)?;
                    pending.push(Leaf { ty, offset: leaf.offset + offset });
                }
            }
        }
        Ok(leaves)
    }

    /// The type as LLVM writes it, with deep parts left out.
    pub fn name(&self, id: TypeId) -> String {
        self.name_to_depth(id, 3)
    }

    fn name_to_depth(&self, id: TypeId, depth: u32) -> String {
        let inner = |id| if depth == 0 { "...".to_owned() } else { self.name_to_depth(id, depth - 1) };
        let list = |ids: &[TypeId]| {
            let more = (ids.len() > 8).then(|| "...".to_owned());
            ids.iter().take(8).map(|&id| inner(id)).chain(more).collect::<Vec<_>>().join(", ")
        };
        if let Some(name) = &self.entries[id.0 as usize].name {
            return format!("%{name}");
        }
        match self.kind(id) {
            Kind::Int(bits) => format!("i{bits}"),
            Kind::Pointer(0) => "ptr".to_owned(),
            Kind::Pointer(space) => format!("ptr addrspace({space})"),
            Kind::Vector(element, lanes) => format!("<{lanes} x {}>", inner(*element)),
            Kind::Array(element, count) => format!("[{count} x {}]", inner(*element)),
            Kind::Struct { fields, packed: false } => format!("{{ {} }}", list(fields)),
            Kind::Struct { fields, packed: true } => format!("<{{ {} }}>", list(fields)),
            Kind::Function { result, params, .. } => format!("{} ({})", inner(*result), list(params)),
            Kind::Foreign(name) => (*name).to_owned(),
            simple => format!("{simple:?}").to_lowercase(),
        }
    }

    #[inline]
    pub fn expect(&self, wanted: TypeId, found: TypeId) -> Result<()> {
        if wanted == found { Ok(()) } else { self.refuse(&self.name(wanted), found) }
    }

    #[cold]
    pub fn refuse<T>(&self, wanted: &str, found: TypeId) -> Result<T> {
        match self.kind(found) {
            Kind::Foreign(name) => unsupported(format!("the type {name} is not supported")),
            _ => invalid(format!("expected {wanted}, but the type is {}", self.name(found))),
        }
    }
}
