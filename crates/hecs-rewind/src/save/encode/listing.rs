//! Fills in the lists of the index that say who the objects are: their handles, kinds, paths and origins.

use ahash::AHashMap;
use hecs_rewind_format::index::{Index, Kind, NO_PATH, Origin, Segment};

use super::paths::PathTable;
use crate::allocator::{self, IdSet};
use crate::identity::{Counters, Identity, Instance, Placement, Root};
use crate::registry::IDENTITY;
use crate::save::{Save, anonymous_label};

/// The result of listing the objects. It may be made on another thread, and the file's writer then takes over its
/// fields.
pub(super) struct Listing<'a> {
    save: &'a Save,
    /// It has no columns yet.
    pub index: Index,
    pub paths: PathTable,
    /// Each use of a prefab, in the order of the numbers that `index.origins` gives them.
    pub instances: Vec<&'a Instance>,
    /// The objects that have had children. Which of their counters are written depends on all the other paths.
    pub parents: Vec<ParentCounters<'a>>,
}

/// An object that has had children, and the numbers that its next ones will get.
pub(super) struct ParentCounters<'a> {
    pub object: u32,
    pub counters: &'a Counters,
    /// Whether a load tells by these counters which children it was built with. None of them may then be forgotten.
    pub has_record: bool,
}

impl<'a> Listing<'a> {
    pub fn new(save: &'a Save, root: Option<(u32, &'a Root)>) -> Self {
        let mut listing = Self {
            save,
            index: Index::default(),
            paths: PathTable::default(),
            instances: Vec::new(),
            parents: Vec::new(),
        };
        listing.list_handles();
        // A part's ids are some of its run's, so it has no freelist.
        if !save.is_nested {
            listing.list_other_ids();
        }
        listing.instances = listing.list_identities(root);
        listing
    }

    fn list_handles(&mut self) {
        let handles = &self.save.objects.handles;
        self.index.ids = handles.iter().map(|&handle| handle as u32).collect();
        // The format leaves the generations out while all are 1.
        let generations = handles.iter().map(|&handle| allocator::generation(handle));
        if generations.clone().any(|generation| generation != 1) {
            self.index.generations = generations.collect();
        }
    }

    /// Lists the free ids and those of unsaved entities. With the objects' they must be all ids from 0 up, each once.
    fn list_other_ids(&mut self) {
        let Save {
            objects,
            free,
            unsaved,
            ..
        } = self.save;
        // The frame's freelist does not know of timeless entities that have come or gone since.
        let live: IdSet = objects.handles.iter().chain(unsaved).copied().collect();
        let ids = free
            .iter()
            .map(|&handle| handle as u32 as usize + 1)
            .fold(live.end(), usize::max);
        let is_complete = ids == objects.handles.len() + unsaved.len() + free.len()
            && !free.iter().any(|&handle| live.contains(handle));
        self.index.free = if is_complete {
            free.clone()
        } else {
            allocator::complete_freelist(free, &live, ids, std::iter::empty())
        };
        self.index.unsaved = unsaved.clone();
    }

    /// Lists kinds, paths and origins, and collects the parents. Returns the instances in the order of their numbers.
    fn list_identities(&mut self, root: Option<(u32, &'a Root)>) -> Vec<&'a Instance> {
        let childless = Counters::default();
        let label = self.paths.label(&anonymous_label());
        // Every object starts as anonymous, with a path made from its id. Those with an identity are then overwritten.
        self.index.kinds = vec![Kind::Anonymous; self.index.ids.len()];
        self.index.segments = self
            .index
            .ids
            .iter()
            .map(|&number| Segment {
                parent: NO_PATH,
                label,
                number,
            })
            .collect();
        let mut instances = Vec::new();
        let mut numbers = AHashMap::new();
        for (first, identities) in self.save.objects.columns[IDENTITY].slices::<Identity>() {
            for (at, identity) in identities.iter().enumerate() {
                let object = first + at as u32;
                let is_spawned = identity.placement == Placement::Spawned;
                self.index.kinds[object as usize] = if is_spawned {
                    Kind::Spawned
                } else {
                    Kind::Placed
                };
                self.index.segments[object as usize] = self.paths.segment(&identity.path);
                // Most objects have never had a child.
                if !identity.counters.same(&childless) {
                    self.parents.push(ParentCounters {
                        object,
                        counters: &identity.counters,
                        has_record: identity.as_built.is_some()
                            && !matches!(identity.placement, Placement::Placed(_)),
                    });
                }
                if let Some(origin) = identity.origin.as_deref() {
                    // The objects that one use of a prefab built share its instance, so the address identifies it.
                    let instance =
                        *numbers
                            .entry(std::ptr::from_ref(origin))
                            .or_insert_with(|| {
                                instances.push(origin);
                                instances.len() as u32 - 1
                            });
                    self.index.origins.push(Origin { object, instance });
                }
            }
        }
        // The root has no identity. Its counters number the objects that have no parent.
        if let Some((object, root)) = root {
            self.index.kinds[object as usize] = Kind::Root;
            self.parents.push(ParentCounters {
                object,
                counters: &root.counters,
                has_record: false,
            });
        }
        instances
    }
}
