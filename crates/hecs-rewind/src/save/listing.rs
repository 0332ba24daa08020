//! The part of a save's index that says who its objects are: their handles, kinds, paths and origins.

use ahash::AHashMap;
use hecs_rewind_format::index::{Index, Kind, NO_PATH, Origin, Segment};

use super::paths::PathTable;
use super::{Save, anonymous};

use crate::allocator::{self, IdSet};
use crate::identity::{Counters, Identity, Instance, Placement, Root};
use crate::registry::IDENTITY;

pub(super) struct Listing<'a> {
    save: &'a Save,
    pub index: Index,
    pub paths: PathTable,
    /// In the order of their numbers.
    pub instances: Vec<&'a Instance>,
    /// The objects that have had children. Which of their counters are written depends on all the other paths.
    pub parents: Vec<Parent<'a>>,
}

pub(super) struct Parent<'a> {
    pub object: u32,
    pub counters: &'a Counters,
    /// Whether a load tells by its counters which children it was built with.
    pub has_record: bool,
}

impl<'a> Listing<'a> {
    pub fn new(save: &'a Save, root: Option<(u32, &'a Root)>) -> Self {
        let (index, paths, instances, parents) = Default::default();
        let mut listing = Self {
            save,
            index,
            paths,
            instances,
            parents,
        };
        listing.handles();
        listing.instances = listing.objects(root);
        listing
    }

    fn handles(&mut self) {
        let Save {
            objects,
            free,
            unsaved,
            ..
        } = self.save;
        self.index.ids = objects
            .handles
            .iter()
            .map(|&handle| handle as u32)
            .collect();
        if objects
            .handles
            .iter()
            .any(|handle| allocator::generation(*handle) != 1)
        {
            self.index.generations = objects
                .handles
                .iter()
                .map(|handle| allocator::generation(*handle))
                .collect();
        }
        if self.save.is_nested {
            return;
        }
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

    /// Writes kinds, paths and origins, and returns the instances in the order of their numbers.
    fn objects(&mut self, root: Option<(u32, &'a Root)>) -> Vec<&'a Instance> {
        let childless = Counters::default();
        let label = self.paths.label(&anonymous());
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
        let (mut instances, mut numbers) = (Vec::new(), AHashMap::new());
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
                if !identity.counters.same(&childless) {
                    self.parents.push(Parent {
                        object,
                        counters: &identity.counters,
                        has_record: identity.as_built.is_some()
                            && !matches!(identity.placement, Placement::Placed(_)),
                    });
                }
                if let Some(origin) = identity.origin.as_deref() {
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
        if let Some((object, root)) = root {
            self.index.kinds[object as usize] = Kind::Root;
            self.parents.push(Parent {
                object,
                counters: &root.counters,
                has_record: false,
            });
        }
        instances
    }
}
