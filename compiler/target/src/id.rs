//! Target ids such as `gfx90a:xnack-`, and names for groups of processors.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{PROCESSORS, Processor};

/// A processor, and the modes of it that code is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: &'static Processor,
    pub xnack: Setting,
    pub sramecc: Setting,
}

/// The state of a target feature. The numbers are those of the ELF header's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Setting {
    Unsupported = 0,
    Any = 1,
    Off = 2,
    On = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target `{name}`{}", suggestion.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default())]
    Unknown { name: String, suggestion: Option<&'static str> },
    #[error("{0} is not supported yet")]
    NotYetSupported(String),
    #[error("`{0}` is not a target feature; write xnack+, xnack-, sramecc+ or sramecc-")]
    BadFeature(String),
    #[error("{processor} has no {feature} setting")]
    UnsupportedFeature { processor: &'static str, feature: &'static str },
    #[error("the target sets {0} twice")]
    RepeatedFeature(&'static str),
    #[error("ELF machine number {0:#x} is not a supported gfx processor")]
    UnknownElfMach(u8),
}

const NOT_YET_SUPPORTED: [(&str, u8); 2] = [("gfx1250", 0x49), ("gfx1251", 0x5a)];

impl Target {
    /// The target whose code runs in every mode of the processor.
    pub fn new(processor: &'static Processor) -> Self {
        let any_if = |supported| if supported { Setting::Any } else { Setting::Unsupported };
        Self { processor, xnack: any_if(processor.supports_xnack), sramecc: any_if(processor.supports_sramecc) }
    }

    /// The targets that one name stands for: a target id, a family such as `rdna3`, or `all`.
    pub fn expand(name: &str) -> Result<Vec<Self>, TargetError> {
        let group = name.trim().to_ascii_lowercase();
        let is_member =
            |processor: &&Processor| !processor.is_generic() && (group == "all" || group == processor.family);
        let members: Vec<_> = PROCESSORS.iter().filter(is_member).map(Self::new).collect();
        if members.is_empty() { Ok(vec![name.parse()?]) } else { Ok(members) }
    }

    /// The `e_flags` of a code object of version 4 or later.
    pub fn elf_flags(self) -> u32 {
        let generic_version = u32::from(self.processor.is_generic());
        u32::from(self.processor.elf_mach)
            | (self.xnack as u32) << 8
            | (self.sramecc as u32) << 10
            | generic_version << 24
    }

    pub fn from_elf_flags(flags: u32) -> Result<Self, TargetError> {
        let mach = flags as u8;
        if let Some((name, _)) = NOT_YET_SUPPORTED.iter().find(|(_, number)| *number == mach) {
            return Err(TargetError::NotYetSupported((*name).into()));
        }
        let processor = Processor::by_elf_mach(mach).ok_or(TargetError::UnknownElfMach(mach))?;
        let setting =
            |shift: u32| [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize];
        Ok(Self { processor, xnack: setting(8), sramecc: setting(10) })
    }

    /// Applies one feature of a target id, such as `xnack+`.
    fn set_feature(&mut self, text: &str) -> Result<(), TargetError> {
        let (feature, setting) = match text {
            "xnack+" | "xnack-" => ("xnack", &mut self.xnack),
            "sramecc+" | "sramecc-" => ("sramecc", &mut self.sramecc),
            _ => return Err(TargetError::BadFeature(text.into())),
        };
        *setting = match setting {
            Setting::Unsupported => {
                return Err(TargetError::UnsupportedFeature { processor: self.processor.name, feature });
            }
            Setting::Off | Setting::On => return Err(TargetError::RepeatedFeature(feature)),
            Setting::Any if text.ends_with('+') => Setting::On,
            Setting::Any => Setting::Off,
        };
        Ok(())
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Self, TargetError> {
        let id = id.to_ascii_lowercase();
        let mut parts = id.split(':').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let mut target = Self::new(Processor::by_name(name).ok_or_else(|| unknown(name))?);
        parts.try_for_each(|feature| target.set_feature(feature))?;
        Ok(target)
    }
}

fn unknown(name: &str) -> TargetError {
    if NOT_YET_SUPPORTED.iter().any(|(refused, _)| *refused == name) {
        return TargetError::NotYetSupported(name.into());
    }
    let known = PROCESSORS.iter().flat_map(|processor| processor.names().chain([processor.family]));
    let nearest = known
        .map(|known| (strsim::osa_distance(name, known), known))
        .min_by_key(|(distance, known)| (*distance, !known.starts_with(name)));
    let suggestion = nearest.filter(|(distance, _)| *distance <= 3.min(name.len() * 3 / 4)).map(|(_, known)| known);
    TargetError::Unknown { name: name.into(), suggestion }
}

/// The canonical target id: features in alphabetical order, and only those that are set.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.processor.name)?;
        [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter().try_for_each(|(name, setting)| match setting {
            Setting::On => write!(out, ":{name}+"),
            Setting::Off => write!(out, ":{name}-"),
            Setting::Any | Setting::Unsupported => Ok(()),
        })
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(name: &str) -> String {
        match Target::expand(name) {
            Ok(targets) => targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn names_become_canonical_ids() {
        assert_eq!(expanded(" Fiji "), "gfx803");
        assert_eq!(expanded("GFX90A:xnack-:sramecc+"), "gfx90a:sramecc+:xnack-");
        assert_eq!(expanded("RDNA3"), "gfx1100 gfx1101 gfx1102 gfx1103");
    }

    #[test]
    fn bad_names_say_why() {
        assert_eq!(expanded("gxf1030"), "unknown target `gxf1030`; did you mean `gfx1030`?");
        assert_eq!(expanded("gfx110"), "unknown target `gfx110`; did you mean `gfx1100`?");
        assert_eq!(expanded("sm_80"), "unknown target `sm_80`");
        assert_eq!(expanded("gfx1250"), "gfx1250 is not supported yet");
        assert_eq!(expanded("gfx1030:xnack+"), "gfx1030 has no xnack setting");
        assert_eq!(expanded("gfx900:xnack+:xnack-"), "the target sets xnack twice");
    }

    #[test]
    fn elf_flags_identify_every_target() {
        for target in PROCESSORS.iter().map(Target::new) {
            assert_eq!(Target::from_elf_flags(target.elf_flags()), Ok(target));
        }
        assert_eq!("gfx90a:xnack-".parse::<Target>().unwrap().elf_flags(), 0x63f);
    }
}
