//! A parsed file: the names and data that `resolve` and `link` need, apart from the bodies that need neither.

use serde::{Deserialize, Serialize};

use crate::{AddressSpace, Body, Convention, Origin, Os};

#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub interface: Interface,
    pub functions: Vec<Function>,
}

/// An index into [`Interface::symbols`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub struct SymbolId(pub u32);

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Function {
    pub symbol: SymbolId,
    pub body: Body,
    /// What each of the body's `global_addr` immediates stands for, in order of first use.
    pub symbols: Vec<SymbolId>,
    #[serde(skip)]
    pub origin: Origin,
}

#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct Interface {
    pub os: Os,
    pub code_object_version: Option<u8>,
    pub opencl_version: Option<(u32, u32)>,
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub definition: Definition,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Linkage {
    Internal,
    External,
    Weak,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Definition {
    /// `index` is into [`Module::functions`]; a declaration has none.
    Function {
        index: Option<u32>,
        convention: Convention,
        kernel: Option<KernelInfo>,
    },
    Variable(Variable),
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub space: AddressSpace,
    pub bytes: u64,
    pub align: u32,
    pub is_constant: bool,
    pub initializer: Initializer,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Initializer {
    External,
    Undefined,
    Zero,
    Data {
        #[serde(with = "crate::pod_bytes")]
        bytes: Vec<u8>,
        relocations: Vec<DataRelocation>,
    },
}

/// A 64-bit address in an initializer.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct DataRelocation {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
}

/// What a kernel's metadata tells the runtime.
#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct KernelInfo {
    pub arguments: Vec<KernelArgument>,
}

#[derive(Clone, PartialEq, Debug, Default, Serialize, Deserialize)]
pub struct KernelArgument {
    pub offset: u32,
    pub bytes: u32,
    pub align: u32,
    pub pointer_to: Option<AddressSpace>,
}
