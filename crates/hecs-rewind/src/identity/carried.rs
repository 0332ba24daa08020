//! Saved data that this build has no type for, such as that of a mod which is not installed.
//!
//! A load keeps the stored bytes in these types, and the next save writes them out again.

use std::sync::Arc;

use hecs::Entity;
use hecs_rewind_format::index::{Encoding, Role};
use hecs_rewind_format::values::OpaqueRow;

use crate::Rewind;

/// What the rows of one unknown column have in common.
pub(crate) struct CarriedColumn {
    pub role: Role,
    pub name: String,
    pub version: u32,
    pub encoding: Encoding,
    pub fingerprint: Option<u64>,
}

/// One stored value of an unknown type.
#[derive(Clone, Rewind)]
pub(crate) struct CarriedValue {
    #[rewind(clone)]
    pub column: Arc<CarriedColumn>,
    /// The stored bytes. It is `None` for a component that a placed object has lost.
    #[rewind(clone)]
    pub row: Arc<Option<OpaqueRow>>,
    /// The handles in the row. They are kept outside its bytes, so that they can be mapped like any others.
    pub references: Vec<Entity>,
    /// The row's bit in the stored column's `untouched`, which the next save repeats.
    pub untouched: bool,
    /// Likewise its bit in `added`.
    pub added: bool,
}

/// An entity's unknown components. As a component itself, it dies and rewinds with the entity.
#[derive(Clone, Default, Rewind)]
pub(crate) struct Carried(pub Vec<CarriedValue>);

/// The unknown data that belongs to no entity. It is kept on the scene's root.
#[derive(Clone, Default, Rewind)]
pub(crate) struct UnknownData {
    /// The values of unknown resources and providers.
    pub values: Vec<CarriedValue>,
    /// Unknown raw sections, each with its name.
    #[rewind(clone)]
    pub sections: Arc<Vec<(String, Vec<u8>)>>,
    /// The hashes of the updates of absent mods that their data already reflects.
    pub updates: Vec<u64>,
}
