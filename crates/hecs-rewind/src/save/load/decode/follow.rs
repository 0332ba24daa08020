//! The rule for patches, for the objects that have no slot in the level: what the player changed stays, and the rest is
//! as the object is built today. For one that has a slot, the baseline serves, a run of objects at a time.

use std::sync::Arc;

use ahash::AHashSet;
use hecs_rewind_format::index::{Kind, Role, bit};

use super::patched::refers;
use super::pieces::{Batch, Pieces, Store};
use super::{Built, Decoder};
use crate::column::Column;
use crate::identity::{AsBuilt, Builder};
use crate::registry::{Codec, ComponentType, STILL, Trust};
use crate::save::columns::SavedColumn;
use crate::save::load::Mode;
use crate::{Report, Subject};

/// By object. It is empty if none has marks of its own.
pub(super) type AsBuiltLists = Vec<Option<Arc<AsBuilt>>>;

/// Goes through the components in order, and notes what each object with marks now counts as built with.
pub(super) struct Follower<'a, 'loans> {
    decoder: Decoder<'a, 'loans>,
    built: &'a Built<'a>,
    /// By component: the objects with no slot that today's game gives it.
    built_with: Vec<Vec<u32>>,
    /// By object, or empty.
    as_built: Vec<Option<AsBuilt>>,
}

/// One component, as it is being followed.
#[derive(Clone, Copy)]
struct Current<'a> {
    at: usize,
    component: &'a ComponentType,
    codec: &'a dyn Codec,
    column: Option<&'a SavedColumn<'a>>,
}

/// What becomes of a saved value that the player has not changed.
enum Fate {
    Stays,
    Replaced(Box<dyn Column>),
    Removed,
}

impl<'a, 'loans> Follower<'a, 'loans> {
    pub fn new(decoder: Decoder<'a, 'loans>, built: &'a Built<'a>) -> Self {
        let (load, matching) = (decoder.load, decoder.matching);
        let (mut built_with, mut as_built) = (Vec::new(), Vec::new());
        built_with.resize(load.registry.components().len(), Vec::new());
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
            let Some(entity) = source(decoder, built, object) else {
                continue;
            };
            let components = entity
                .component_types()
                .filter_map(|id| load.registry.component_of(id));
            components.for_each(|(at, _)| built_with[at].push(object));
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

    /// Adds the saved values of a component that stay, and those that a patch brings.
    pub fn add(
        &mut self,
        at: usize,
        column: Option<&SavedColumn<'_>>,
        saved: Batch,
        pieces: &mut Pieces<'_>,
        report: &mut Report,
    ) {
        let component = &self.decoder.load.registry.components()[at];
        let codec = component.storage.codec.as_deref().expect("it is saved");
        let current = Current {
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
            pieces.add_batch(saved);
        } else {
            let staying = self.sift(current, &saved, &mut new, report);
            pieces.add(
                Store::Owned(saved.values),
                staying.into_iter().map(|(it, row)| (it..it + 1, row)),
            );
        }
        let removed: AHashSet<u32> = column.iter().flat_map(|it| &it.removed).copied().collect();
        removed
            .iter()
            .for_each(|&object| self.note(object, at, None));
        for object in std::mem::take(&mut self.built_with[at]) {
            let was_saved = column.is_some_and(|it| it.owners.row_of(object).is_some());
            if !was_saved && !removed.contains(&object) && self.gains(current, object, report) {
                let entity = source(self.decoder, self.built, object).expect("it was listed by it");
                let mut value = component.access.capture(entity).expect("likewise");
                self.link_to_parent(component, object, &mut *value);
                self.note(object, at, codec.hash(&*value, 0));
                new.push(object, &*value);
            }
        }
        pieces.add_batch(new);
    }

    /// Returns the objects whose saved values stay, each with its row. Puts replacements into `new`.
    fn sift(
        &mut self,
        current: Current<'_>,
        saved: &Batch,
        new: &mut Batch,
        report: &mut Report,
    ) -> Vec<(u32, usize)> {
        let (Current { at, codec, .. }, mut staying) = (current, Vec::new());
        for (row, &object) in saved.objects.iter().enumerate() {
            let column = current.column.expect("the values come from it");
            let marked = self.as_built[object as usize]
                .as_ref()
                .and(column.owners.row_of(object));
            let Some(stored) = marked.filter(|&it| !bit(&column.added, it)) else {
                staying.push((object, row));
                continue;
            };
            if !bit(&column.untouched, stored) {
                self.note(object, at, None);
                staying.push((object, row));
                continue;
            }
            let hash = codec.hash(&*saved.values, row);
            match self.fate(current, object, hash, report) {
                Fate::Stays => {
                    self.note(object, at, hash);
                    staying.push((object, row));
                    continue;
                }
                Fate::Replaced(value) => {
                    self.note(object, at, codec.hash(&*value, 0));
                    new.push(object, &*value);
                }
                Fate::Removed => {}
            }
            report
                .patched
                .push(column.subject(self.decoder.matching.path(object)));
        }
        staying
    }

    fn fate(
        &self,
        current: Current<'_>,
        object: u32,
        hash: Option<u64>,
        report: &mut Report,
    ) -> Fate {
        let (Some(trust), Some(entity)) = (self.trust(current, object), self.built.entity(object))
        else {
            return Fate::Stays;
        };
        let today = current.component.access.capture(entity);
        let is_allowed = match &today {
            Some(value) if current.codec.hash(&**value, 0) == hash => return Fate::Stays,
            // Another level's references do not compare with the saved ones. Only an object that a patch has moved to
            // that level takes them, as it must leave its old parent behind.
            Some(value) if self.built.is_level_copy(object) && refers(&**value, 0) => {
                match self.decoder.matching.objects[object as usize].kind {
                    Kind::Placed => true,
                    _ => return Fate::Stays,
                }
            }
            _ => trust == Trust::Followed,
        };
        if !is_allowed {
            self.decoder.hold_back(object, report);
            return Fate::Stays;
        }
        today.map_or(Fate::Removed, Fate::Replaced)
    }

    /// For a component that the object is built with today, and that the save neither has nor says was removed.
    fn gains(&self, current: Current<'_>, object: u32, report: &mut Report) -> bool {
        let matching = self.decoder.matching;
        if matching.gained(object).is_some() {
            return true;
        }
        match self.trust(current, object) {
            Some(Trust::Followed) => {
                let name = &current.component.name;
                report
                    .patched
                    .push(Subject::new(Role::Component, name, matching.path(object)));
                true
            }
            // A component that did not exist when the save was made cannot have been removed. But a save has no column
            // for `Still` if nobody had it.
            _ if current.column.is_none() => current.at != STILL,
            Some(Trust::HeldBack) => {
                self.decoder.hold_back(object, report);
                false
            }
            None => false,
        }
    }

    /// A double's references are linked after the load. But a new child must be noted with the parent that it will have,
    /// or its next save would take it for one that the player has moved.
    fn link_to_parent(&self, component: &ComponentType, object: u32, value: &mut dyn Column) {
        let is_parent = component.live.0 == self.decoder.load.registry.parents().component.0;
        let gained = self
            .decoder
            .matching
            .gained(object)
            .filter(|_| is_parent && self.built.is_level_copy(object));
        if let Some(parent) = gained.and_then(|it| self.decoder.holder(it.parent).1) {
            value.map_entities(&mut |_, _| parent);
        }
    }

    /// Nothing if today's game has no say in this component of the object.
    fn trust(&self, current: Current<'_>, object: u32) -> Option<Trust> {
        let registry = self.decoder.load.registry;
        // The scene gives a prefab's objects these, after the prefab has run.
        let from_scene = [registry.names().component.0, registry.parents().component.0];
        let is_exempt = current
            .column
            .is_some_and(|it| self.decoder.keeps_saved(it))
            || self.decoder.matching.builder(object) == Some(Builder::Prefab)
                && from_scene.contains(&current.component.live.0);
        self.built.trust(object).filter(|_| !is_exempt)
    }

    fn note(&mut self, object: u32, component: usize, hash: Option<u64>) {
        if let Some(Some(as_built)) = self.as_built.get_mut(object as usize) {
            as_built.components.push((component as u32, hash));
        }
    }

    pub fn finish(self) -> AsBuiltLists {
        self.as_built
            .into_iter()
            .map(|it| it.map(Arc::new))
            .collect()
    }
}

/// What a component that the save lacks can come from. In a replay that is also an entity that is kept.
fn source<'a>(
    decoder: Decoder<'a, '_>,
    built: &'a Built<'_>,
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
        if report.held_back.iter().all(|it| it.name != name) {
            report
                .held_back
                .push(Subject::new(Role::Prefab, name, None));
        }
    }
}
