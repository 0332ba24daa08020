//! Which component types a table stands for, and which of them it stores.

use std::any::TypeId;

use hecs::{Archetype, TypeInfo};

use crate::registry::{CARRIED, IDENTITY};
use crate::{AlwaysSaved, Registry, Timeless};

/// The component types of one table, and what becomes of each.
pub(crate) struct Layout {
    /// In hecs' order. A layout read from a save lacks the types that this build cannot tell.
    pub types: Box<[TypeId]>,
    /// Positions in the registry of the declared types, ascending.
    pub declared: Box<[usize]>,
    /// How many types are not declared.
    pub undeclared: usize,
    /// The components that the table has columns for, ascending.
    pub components: Box<[usize]>,
    /// The components that have no history, and whose current values [`PresentValues`](super::PresentValues) keeps.
    pub present: Box<[usize]>,
    /// Whether its entities are [`Timeless`]. Such a table has handles and no columns.
    pub timeless: bool,
    /// Whether saves include its entities.
    pub saved: bool,
}

impl Layout {
    pub fn of_archetype(registry: &Registry, archetype: &Archetype) -> Self {
        let types: Box<[TypeId]> = archetype.component_types().collect();
        let mut declared: Box<[usize]> = types
            .iter()
            .filter_map(|id| registry.position(*id))
            .collect();
        declared.sort_unstable();
        let timeless = archetype.has::<Timeless>();
        let saved = !timeless || archetype.has::<AlwaysSaved>();
        // Ignored types are declared but are not components, so `get` drops them.
        let registered = declared
            .iter()
            .filter_map(|&at| Some((at, &registry.components().get(at)?.storage)));
        let (components, others): (Vec<_>, Vec<_>) =
            registered.partition(|(_, storage)| storage.rewound && !timeless);
        // Values with no history are kept for saves. An identity is kept even if its entity is not saved.
        let present = others.into_iter().filter(|(at, storage)| {
            *at == IDENTITY || saved && (*at == CARRIED || storage.codec.is_some())
        });
        Self {
            undeclared: types.len() - declared.len(),
            types,
            declared,
            components: components.into_iter().map(|(at, _)| at).collect(),
            present: present.map(|(at, _)| at).collect(),
            timeless,
            saved,
        }
    }

    /// A table of a save, with columns for `components`. Its objects also had `unsaved` and `undeclared` types.
    pub fn of_save(
        registry: &Registry,
        mut components: Vec<usize>,
        unsaved: &[usize],
        undeclared: usize,
    ) -> Self {
        components.sort_unstable();
        components.dedup();
        let mut declared = [&components, unsaved].concat();
        declared.sort_unstable();
        declared.dedup();
        let mut infos: Vec<TypeInfo> = declared
            .iter()
            .map(|&at| registry.declared()[at].info)
            .collect();
        // This is the order in which hecs lists an archetype's types.
        infos.sort_unstable();
        Self {
            types: infos.iter().map(TypeInfo::id).collect(),
            declared: declared.into(),
            undeclared,
            components: components.into(),
            present: Box::default(),
            timeless: false,
            saved: true,
        }
    }

    /// Its size, with that of the entry by which a snapshot finds it.
    pub fn bytes(&self) -> usize {
        let positions = self.declared.len() + self.components.len() + self.present.len();
        let entry = size_of::<(Box<[TypeId]>, u32)>() + size_of_val(&*self.types);
        size_of::<Self>() + size_of_val(&*self.types) + positions * size_of::<usize>() + entry
    }

    /// Whether `types` lists every type. That of a save lacks the undeclared ones.
    pub fn is_complete(&self) -> bool {
        self.types.len() == self.declared.len() + self.undeclared
    }

    /// Whether it is the layout of an archetype with these types.
    pub fn matches(&self, types: &[TypeId]) -> bool {
        self.is_complete() && *self.types == *types
    }

    /// Whether the entities had components that the table does not hold.
    pub fn lacks_some(&self) -> bool {
        self.components.len() < self.declared.len() + self.undeclared
    }
}
