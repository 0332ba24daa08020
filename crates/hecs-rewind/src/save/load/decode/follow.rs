//! Applies patches to the objects that have no slot in the level.
//!
//! The rule is that what the player changed stays, and the rest is as the object is built today. For an object that has
//! a slot, `values` applies the same rule with the baseline.

use std::sync::Arc;

use ahash::AHashSet;
use hecs_rewind_format::index::{Kind, Role, bit};

use super::component_values::{Batch, ComponentValues, Store};
use super::identities::AsBuiltLists;
use super::patched::refers;
use super::{BuiltObjects, Decoder};
use crate::column::AnyColumn;
use crate::identity::{AsBuilt, Builder};
use crate::registry::{Codec, ComponentType, PatchPolicy, STILL};
use crate::save::columns::SavedColumn;
use crate::save::load::Mode;
use crate::{Report, Subject};

/// Decides, one component after another, which saved values a patch replaces, removes or adds to. On the way it writes
/// each object's new record of what it was built with.
pub(super) struct PatchFollower<'a, 'loans> {
    decoder: Decoder<'a, 'loans>,
    built: &'a BuiltObjects<'a>,
    /// By component: the objects with no slot that today's game gives it.
    built_with: Vec<Vec<u32>>,
    /// By object: the new record of each that has marks. It is empty if none has.
    as_built: Vec<Option<AsBuilt>>,
}

/// The component that is being worked on.
#[derive(Clone, Copy)]
struct CurrentComponent<'a> {
    /// Its position in the registry.
    at: usize,
    component: &'a ComponentType,
    codec: &'a dyn Codec,
    /// Nothing if the save has no column for it.
    column: Option<&'a SavedColumn<'a>>,
}

/// What becomes of a saved value that the player has not changed.
enum PatchEffect {
    Stays,
    Replaced(Box<dyn AnyColumn>),
    Removed,
}

impl<'a, 'loans> PatchFollower<'a, 'loans> {
    pub fn new(decoder: Decoder<'a, 'loans>, built: &'a BuiltObjects<'a>) -> Self {
        let load = decoder.load;
        let matching = decoder.matching;
        let mut built_with = vec![Vec::new(); load.registry.components().len()];
        let mut as_built = Vec::new();
        let spans = matching.spans.iter().filter(|span| span.slot.is_none());
        for object in spans.flat_map(|span| span.objects.clone()) {
            if let Some(builder) = matching.builder(object) {
                as_built.resize(matching.objects.len(), None);
                let components = Vec::new();
                as_built[object as usize] = Some(AsBuilt {
                    builder,
                    components,
                });
            }
            let Some(entity) = source_of_gains(decoder, built, object) else {
                continue;
            };
            let components = entity
                .component_types()
                .filter_map(|id| load.registry.component_of(id));
            for (at, _) in components {
                built_with[at].push(object);
            }
        }
        Self {
            decoder,
            built,
            built_with,
            as_built,
        }
    }

    /// Whether no object has marks of its own.
    pub fn is_idle(&self) -> bool {
        self.as_built.is_empty()
    }

    /// Adds to `found` the `saved` values of a component that stay, and those that a patch brings. It must be called
    /// in the order of the components, which a record's list keeps.
    pub fn add(
        &mut self,
        at: usize,
        column: Option<&SavedColumn<'_>>,
        saved: Batch,
        found: &mut ComponentValues<'_>,
        report: &mut Report,
    ) {
        let component = &self.decoder.load.registry.components()[at];
        let codec = component.storage.codec.as_deref().expect("it is saved");
        let current = CurrentComponent {
            at,
            component,
            codec,
            column,
        };
        let mut new = Batch {
            objects: Vec::new(),
            values: component.access.empty(),
        };
        if self.is_idle() {
            found.add_batch(saved);
        } else {
            let staying = self.patch_saved_values(current, &saved, &mut new, report);
            found.add(
                Store::Owned(saved.values),
                staying
                    .into_iter()
                    .map(|(object, row)| (object..object + 1, row)),
            );
        }
        self.add_gained_values(current, &mut new, report);
        found.add_batch(new);
    }

    /// Puts into `new` a value for each object that is built with the component today, and was not when it was saved.
    fn add_gained_values(
        &mut self,
        current: CurrentComponent<'_>,
        new: &mut Batch,
        report: &mut Report,
    ) {
        let CurrentComponent {
            at,
            component,
            codec,
            column,
        } = current;
        let removed: AHashSet<u32> = column
            .iter()
            .flat_map(|column| &column.removed)
            .copied()
            .collect();
        // A removed component stays in the record, so that the next save marks it as removed again.
        for &object in &removed {
            self.note(object, at, None);
        }
        for object in std::mem::take(&mut self.built_with[at]) {
            let was_saved = column.is_some_and(|column| column.owners.row_of(object).is_some());
            if !was_saved && !removed.contains(&object) && self.gains(current, object, report) {
                let entity =
                    source_of_gains(self.decoder, self.built, object).expect("it was listed by it");
                let mut value = component.access.capture(entity).expect("likewise");
                self.link_to_parent(component, object, &mut *value);
                self.note(object, at, codec.hash(&*value, 0));
                new.push(object, &*value);
            }
        }
    }

    /// Goes through the saved values. Returns the objects whose values stay, each with its row in `saved`, and puts the
    /// replacements into `new`.
    fn patch_saved_values(
        &mut self,
        current: CurrentComponent<'_>,
        saved: &Batch,
        new: &mut Batch,
        report: &mut Report,
    ) -> Vec<(u32, usize)> {
        let CurrentComponent { at, codec, .. } = current;
        let mut staying = Vec::new();
        for (row, &object) in saved.objects.iter().enumerate() {
            let column = current.column.expect("the values come from it");
            let marked = self.as_built[object as usize]
                .as_ref()
                .and(column.owners.row_of(object));
            // A value stays if its object has no marks, or the player added it. Neither goes into a record.
            let Some(stored) = marked.filter(|&row_in_file| !bit(&column.added, row_in_file))
            else {
                staying.push((object, row));
                continue;
            };
            // The player changed it. With no hash in the record, it goes on counting as changed.
            if !bit(&column.untouched, stored) {
                self.note(object, at, None);
                staying.push((object, row));
                continue;
            }
            let hash = codec.hash(&*saved.values, row);
            match self.patch_effect(current, object, hash, report) {
                PatchEffect::Stays => {
                    self.note(object, at, hash);
                    staying.push((object, row));
                    continue;
                }
                PatchEffect::Replaced(value) => {
                    self.note(object, at, codec.hash(&*value, 0));
                    new.push(object, &*value);
                }
                PatchEffect::Removed => {}
            }
            // The value was replaced or removed.
            report
                .patched
                .push(column.subject(self.decoder.matching.path(object)));
        }
        staying
    }

    /// What a patch does to an untouched value, whose saved form has this hash.
    fn patch_effect(
        &self,
        current: CurrentComponent<'_>,
        object: u32,
        hash: Option<u64>,
        report: &mut Report,
    ) -> PatchEffect {
        let (Some(trust), Some(entity)) = (self.trust(current, object), self.built.entity(object))
        else {
            return PatchEffect::Stays;
        };
        let today = current.component.access.capture(entity);
        let is_allowed = match &today {
            Some(value) if current.codec.hash(&**value, 0) == hash => return PatchEffect::Stays,
            // Another level's references do not compare with the saved ones. Only an object that a patch has moved to
            // that level takes them, as it must leave its old parent behind.
            Some(value) if self.built.is_level_copy(object) && refers(&**value, 0) => {
                match self.decoder.matching.objects[object as usize].kind {
                    Kind::Placed => true,
                    _ => return PatchEffect::Stays,
                }
            }
            _ => trust == PatchPolicy::Followed,
        };
        if !is_allowed {
            self.decoder.hold_back(object, report);
            return PatchEffect::Stays;
        }
        today.map_or(PatchEffect::Removed, PatchEffect::Replaced)
    }

    /// Whether an object gets a component that it is built with today, and that the save neither has nor says was
    /// removed.
    fn gains(&self, current: CurrentComponent<'_>, object: u32, report: &mut Report) -> bool {
        let matching = self.decoder.matching;
        // A new child has nothing in the save, and gets all that it is built with.
        if matching.gained(object).is_some() {
            return true;
        }
        match self.trust(current, object) {
            Some(PatchPolicy::Followed) => {
                let name = &current.component.name;
                report
                    .patched
                    .push(Subject::new(Role::Component, name, matching.path(object)));
                true
            }
            // A component that did not exist when the save was made cannot have been removed. But a save has no column
            // for `Still` if nobody had it.
            _ if current.column.is_none() => current.at != STILL,
            Some(PatchPolicy::HeldBack) => {
                self.decoder.hold_back(object, report);
                false
            }
            None => false,
        }
    }

    /// Points a gained child's parent component at its parent's new handle, if the value comes from a level copy.
    ///
    /// A level copy's other references are linked after the load. But the child's record must hold the parent that it
    /// will have, or its next save would take it for one that the player has moved.
    fn link_to_parent(&self, component: &ComponentType, object: u32, value: &mut dyn AnyColumn) {
        let is_parent = component.live.0 == self.decoder.load.registry.parents().component.0;
        let gained = self
            .decoder
            .matching
            .gained(object)
            .filter(|_| is_parent && self.built.is_level_copy(object));
        if let Some(parent) = gained.and_then(|child| self.decoder.holder(child.parent).1) {
            value.map_entities(&mut |_, _| parent);
        }
    }

    /// Whether a difference in this component of the object counts as a patch. Nothing if today's game has no say in
    /// it.
    fn trust(&self, current: CurrentComponent<'_>, object: u32) -> Option<PatchPolicy> {
        let registry = self.decoder.load.registry;
        // The scene gives a prefab's objects these, after the prefab has run.
        let from_scene = [registry.names().component.0, registry.parents().component.0];
        let is_exempt = current
            .column
            .is_some_and(|column| self.decoder.keeps_saved(column))
            || self.decoder.matching.builder(object) == Some(Builder::Prefab)
                && from_scene.contains(&current.component.live.0);
        self.built.trust(object).filter(|_| !is_exempt)
    }

    /// Adds a component to an object's new record, if it has one.
    fn note(&mut self, object: u32, component: usize, hash: Option<u64>) {
        if let Some(Some(as_built)) = self.as_built.get_mut(object as usize) {
            as_built.components.push((component as u32, hash));
        }
    }

    /// The new records, for the objects' identities.
    pub fn finish(self) -> AsBuiltLists {
        self.as_built
            .into_iter()
            .map(|record| record.map(Arc::new))
            .collect()
    }
}

/// The entity from which an object can get a component that the save lacks: what was built for it, or in a replay the
/// entity that it keeps.
fn source_of_gains<'a>(
    decoder: Decoder<'a, '_>,
    built: &'a BuiltObjects<'_>,
    object: u32,
) -> Option<hecs::EntityRef<'a>> {
    match (decoder.binding.live[object as usize], decoder.load.mode) {
        (None, _) => built.entity(object),
        (Some(live), Mode::Frame(_)) => decoder.load.world.entity(live).ok(),
        (Some(_), _) => None,
    }
}

impl Decoder<'_, '_> {
    /// Reports that the object's prefab now builds something else, and is not followed.
    pub(super) fn hold_back(self, object: u32, report: &mut Report) {
        let index = self.load.archive.index();
        let Some(instance) = index.instance_of(object) else {
            return;
        };
        let name = &index.columns[index.instances[instance].column.to_native() as usize].name;
        let name = self.load.saved.prefab_now(name);
        if report.held_back.iter().all(|subject| subject.name != name) {
            report
                .held_back
                .push(Subject::new(Role::Prefab, name, None));
        }
    }
}
