//! The [`Report`] of a load, and its items. They are only data: the stages of `load` fill them in, and `summary` prints
//! them.

use hecs::Entity;
use hecs_rewind_format::Path;
use serde::Serialize;

use crate::Subject;
use crate::snapshot::restore::Lost;

/// What a load did. It prints as a summary for people.
///
/// ```
/// use hecs_rewind::{Archive, Registry, Scene};
///
/// let registry = Registry::builder().build()?;
/// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
/// let chest = scene.spawn(&mut world, None, "Chest", ())?;
/// scene.mark_placed(&mut world, "Cave");
/// scene.spawn(&mut world, None, "Arrow", ())?;
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let report = registry.load(&mut world, &Archive::open(&bytes)?)?;
/// assert_eq!(report.matched[0].entity, chest);
/// assert_eq!(report.respawned[0].path.to_string(), "/0.Arrow");
/// assert!(report.to_string().starts_with("1 matched, 1 respawned"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Handles
///
/// A save holds handles, the freelist, and the order of rows and archetypes. A load reproduces them when the placed
/// objects have the handles that they had, and no timeless entity holds a needed id. Then [`exact`](Self::exact) is
/// true. Otherwise references are mapped, and [`moved`](Self::moved) lists each old and new handle.
///
/// # References
///
/// A reference to a dead or unsaved entity loads as a handle that is never live, a different one for each target, and
/// is listed in [`unresolved`](Self::unresolved). If the target had a path, that is remembered through later saves. A
/// named timeless entity is found again by its path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// If the save was [salvaged](crate::Archive::salvage) from a damaged one: what was lost. Tell the player.
    pub salvaged: Option<Vec<String>>,
    /// Placed objects that were alive, and kept their handles and unsaved components.
    pub matched: Vec<Entry>,
    /// Saved objects that had to be made anew.
    pub respawned: Vec<Entry>,
    /// Placed objects, and children of prefabs, that the save knows nothing of. They are as they were built.
    pub added: Vec<Entry>,
    /// Entities that were despawned: destroyed ones, and all that had been spawned during play.
    pub removed: Vec<Entry>,
    /// References whose target is dead or was not saved. Each now holds a handle that is never live.
    pub unresolved: Vec<Unresolved>,
    /// Respawned objects that lack components which they had.
    pub lost: Vec<Lost>,
    /// Kept fields that have their defaults, since no live value, prefab or level had one to give. Save such a field
    /// [as a key](crate::assets::SavedAsKey), or fill it in a hook.
    pub blank: Vec<Blank>,
    /// Each saved handle that could not be reproduced, and the object's handle now.
    pub moved: Vec<(Entity, Entity)>,
    /// Timeless entities that lost their parent. They have none until it returns.
    pub orphaned: Vec<Entity>,
    /// Unnamed entities that something outside the save refers to, such as a timeless camera, and that were known by their
    /// handles alone. In a save from another game that can be another object. A name or a level makes it certain.
    pub assumed: Vec<Entity>,
    /// Resources that are not saved and were not lent mutably, though they hold a handle that had to change. It can now
    /// mean another entity.
    pub stale: Vec<Subject>,
    /// Each saved path that a key, a redirect or a conflict has changed, and the object's path now.
    pub redirected: Vec<(Path, Path)>,
    /// Saved objects that were left out, because they are retired, or their prefab is discarded or no longer builds them.
    pub retired: Vec<Path>,
    /// Places where the save and the level could not be matched cleanly.
    pub conflicts: Vec<Conflict>,
    /// The types that were brought up from an older version.
    pub migrated: Vec<Migrated>,
    /// Saved fields that today's type has no place for. One that was renamed with no `#[serde(alias)]` shows here.
    pub ignored_fields: Vec<(Subject, String)>,
    /// What the save holds and the registry does not know. It will be in the next save too.
    pub unknown: Vec<Subject>,
    /// What is registered and not in the save, because it is new or is never saved. A provider gets its default. A
    /// resource keeps its value, unless it was given a [default](crate::RegistryBuilder::resource_default).
    pub missing: Vec<Subject>,
    /// Components that the player had not changed, and that the level or a prefab now builds otherwise. They are as built
    /// today. One that is listed with no patch in between is random, and needs
    /// [`keep_saved`](crate::RegistryBuilder::keep_saved). Values of a level that hold references or are converted
    /// are not listed, and nor are components that it has gained.
    pub patched: Vec<Subject>,
    /// Prefabs that now build something else, and that were not followed because they use their context. See
    /// [`follow_patches`](crate::RegistryBuilder::follow_patches).
    pub held_back: Vec<Subject>,
    /// Placed objects that today's level no longer builds. They are also among the `respawned`. See
    /// [`retire_removed_objects`](crate::RegistryBuilder::retire_removed_objects).
    pub unplaced: Vec<Entry>,
    /// Redirects that are newer than the save, and match no path in it. A plain save lists those for other levels too.
    pub unused_redirects: Vec<(Path, Path)>,
    /// How many earlier frames the timeline has got back from the save's [history](crate::Timeline::save_history).
    pub restored_frames: usize,
    /// Why some or all of that history is missing, if it is.
    pub lost_history: Option<String>,
    /// Whether the world has the same objects under the same handles as when it was saved, and will go on to hand out
    /// the same new ones. It says nothing of unsaved state; see `lost` and `missing`.
    pub exact: bool,
}

/// An object in a [`Report`], whose example shows two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its handle in the world.
    pub entity: Entity,
    /// Its path. For an entity that has none it is made from the id, as in `/17#`.
    pub path: Path,
}

/// A type that a load brought up from an older version.
///
/// ```
/// use hecs_rewind::updates::{Item, Versions};
/// use hecs_rewind::{Archive, Registry};
///
/// let mut world = hecs::World::new();
/// world.spawn((20_u8,));
/// let bytes = Registry::builder().component::<u8>("health").build()?.save(&mut world)?.to_bytes()?;
///
/// let versions = Versions::<u8>::first().then(|percent| u32::from(percent) * 5);
/// let today = Registry::builder().component::<u32>("health").versions(Item::Component("health"), versions).build()?;
/// let report = today.load(&mut hecs::World::new(), &Archive::open(&bytes)?)?;
/// assert_eq!((report.migrated[0].from, report.migrated[0].to), (1, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Migrated {
    /// The type.
    pub subject: Subject,
    /// The save's version.
    pub from: u32,
    /// The version that it was brought to.
    pub to: u32,
}

/// A place where a save and a level could not be matched cleanly.
///
/// ```
/// use hecs_rewind::report::Conflict;
/// use hecs_rewind::{Archive, Key, Registry, Scene};
///
/// let registry = Registry::builder().build()?;
/// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
/// scene.spawn(&mut world, None, "Gate", (Key::new("door-1"),))?;
/// scene.spawn(&mut world, None, "Hatch", (Key::new("door-1"),))?;
/// scene.mark_placed(&mut world, "Cave");
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let report = registry.load(&mut world, &Archive::open(&bytes)?)?;
/// assert!(matches!(&report.conflicts[0], Conflict::DuplicateKey { paths, .. } if paths.len() == 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Conflict {
    /// Several objects of the level, or of the save, have one [`Key`](crate::Key). They were matched by path.
    #[non_exhaustive]
    DuplicateKey {
        /// The key.
        key: String,
        /// The objects that have it.
        paths: Vec<Path>,
    },
    /// The level now builds this object from another prefab, so the saved state was not laid over it.
    #[non_exhaustive]
    OtherPrefab {
        /// The object.
        path: Path,
        /// Its prefab in the save.
        saved: String,
        /// Its prefab in the level.
        now: String,
    },
    /// The level now uses a saved object's path for another object. The saved one was respawned under a new path.
    #[non_exhaustive]
    PathTaken {
        /// The path that the level uses.
        path: Path,
        /// The saved object's new path.
        moved_to: Path,
    },
}

/// A kept field that a load could not fill.
///
/// ```
/// use hecs_rewind::{Archive, Registry, Rewind};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Layer {
///     #[rewind(keep)]
///     #[serde(skip)]
///     texture: u32,
///     frame: u32,
/// }
///
/// let registry = Registry::builder().component::<Layer>("layer").build()?;
/// let mut world = hecs::World::new();
/// world.spawn((Layer { texture: 7, frame: 0 },));
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let report = registry.load(&mut hecs::World::new(), &Archive::open(&bytes)?)?;
/// assert_eq!(report.blank[0].field, "Layer.texture");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blank {
    /// The value that holds the field.
    pub holder: Subject,
    /// The entity of that value, if it is a component.
    pub entity: Option<Entity>,
    /// The field and the type that it is a field of, as in `Layer.texture`.
    pub field: &'static str,
}

/// A reference that a load could not follow.
///
/// ```
/// use hecs_rewind::{Archive, Registry, Rewind};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Chase { prey: hecs::Entity }
///
/// let registry = Registry::builder().component::<Chase>("chase").build()?;
/// let mut world = hecs::World::new();
/// let rabbit = world.spawn(());
/// let wolf = world.spawn((Chase { prey: rabbit },));
/// world.despawn(rabbit)?;
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let report = registry.load(&mut hecs::World::new(), &Archive::open(&bytes)?)?;
/// assert_eq!(report.unresolved[0].holder.name, "chase");
/// assert_eq!(report.unresolved[0].entity, Some(wolf));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unresolved {
    /// The value that holds the reference.
    pub holder: Subject,
    /// The entity of that value, if it is a component.
    pub entity: Option<Entity>,
    /// The path of the target, if it is known.
    pub target: Option<Path>,
}
