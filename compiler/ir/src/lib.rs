//! The generic SSA IR. Internal to amdc.
