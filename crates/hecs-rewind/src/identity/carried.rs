//! Saved data that this build has no type for, held so that the next save has it too.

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

/// One row. Its references are held in the open, so that they are mapped like any others.
#[derive(Clone, Rewind)]
pub(crate) struct CarriedValue {
    #[rewind(clone)]
    pub column: Arc<CarriedColumn>,
    /// Holds nothing for a component that a placed object has lost.
    #[rewind(clone)]
    pub row: Arc<Option<OpaqueRow>>,
    pub references: Vec<Entity>,
    pub untouched: bool,
    pub added: bool,
}

/// An entity's unknown components. As a component itself, it dies and rewinds with the entity.
#[derive(Clone, Default, Rewind)]
pub(crate) struct Carried(pub Vec<CarriedValue>);

/// What is unknown and belongs to no entity.
#[derive(Clone, Default, Rewind)]
pub(crate) struct UnknownData {
    /// Those of resources and providers.
    pub values: Vec<CarriedValue>,
    #[rewind(clone)]
    pub sections: Arc<Vec<(String, Vec<u8>)>>,
    /// The updates of absent mods that their data already reflects.
    pub updates: Vec<u64>,
}
