//! Counts what makes a save grow besides its values, for [`Archive::statistics`]. It reads only the index of each part.

use ahash::AHashSet;
use hecs_rewind_format::Label;
use serde::Serialize;

use super::Archive;
use crate::Error;

/// What a save holds besides values. For a run it covers every level and traveller.
///
/// [`Archive::statistics`] has an example.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The saved entities.
    pub objects: usize,
    /// The placed objects that were destroyed.
    pub destroyed: usize,
    /// The ids that hecs has free, 8 bytes each. There are as many as the world once had more entities.
    pub free_ids: usize,
    /// The counters that number children, for names that no path in the save has. They pile up if short-lived objects
    /// each have a name of their own; see [`forget_unused_names`](crate::RegistryBuilder::forget_unused_names).
    pub unused_names: usize,
}

impl Archive<'_> {
    /// Counts what the save holds.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// let customer = scene.spawn(&mut world, None, "Customer 1", ())?;
    /// world.despawn(customer)?;
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    /// assert_eq!(Archive::open(&bytes)?.statistics()?.unused_names, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Format`] if it is a run, and one of its levels or travellers is malformed.
    pub fn statistics(&self) -> Result<Statistics, Error> {
        // `views` passes over malformed parts in silence, which would make the counts wrong.
        self.parts().as_ref().map_err(Clone::clone)?;
        let mut used: AHashSet<&Label> = AHashSet::new();
        for archive in self.views().map(|view| view.archive) {
            let segments = archive
                .index()
                .segments
                .iter()
                .chain(archive.index().paths.iter());
            // Each part numbers its labels for itself, so they are compared by text.
            let labels: AHashSet<u32> = segments.map(|it| it.label.to_native()).collect();
            used.extend(labels.into_iter().map(|at| archive.label(at)));
        }
        let counted = self.views().flat_map(|view| {
            let counters = view.archive.index().counters.iter();
            counters.map(move |counter| view.archive.label(counter.label.to_native()))
        });
        Ok(Statistics {
            objects: self.objects().count(),
            destroyed: self.destroyed().count(),
            free_ids: self.0.index().free.len(),
            unused_names: counted
                .filter(|label| !label.generated && !used.contains(label))
                .count(),
        })
    }
}
