//! The handles and the order of the world in which a run was saved.
//!
//! That world's objects are spread over several parts of the run, and each part knows only its own. So the order of the
//! whole is stored apart, in the run's notes.
//!
//! It uses `validate` for the rule on ids. It runs none of the game's code and does no I/O.

use rkyv::{Archive, Deserialize, Serialize};

use crate::error::ensure;
use crate::limits::within;
use crate::{FormatError, Limits, validate};

/// The handles and the order of a whole world.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Arrangement {
    /// The archetypes in the world's order, the empty ones too.
    pub archetypes: Vec<Archetype>,
    /// The world's freelist, in order.
    pub free: Vec<u64>,
    /// The loaded levels, in the order in which they were entered.
    pub levels: Vec<Level>,
    /// The entities that have a path only in the save, because something refers to them.
    pub unnamed: Vec<u64>,
    /// The world's own counter for such paths.
    pub next_unnamed: u32,
    /// The lowest id among the handles that stand for absent objects.
    pub last_tombstone: u32,
}

/// One archetype.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Archetype {
    /// Its entities, saved or not.
    pub handles: Vec<u64>,
    /// Ranges of consecutive entities, each as their owner and their count. It is empty if they were not assigned.
    pub owners: Vec<(Owner, u32)>,
    /// If it has no entities, and the game declared all of its types, their names.
    pub types: Vec<String>,
}

/// What an entity was assigned to.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The level at this position in [`Arrangement::levels`].
    Level(u32),
    /// The run itself.
    Run,
    /// A level that has been left since.
    Left,
}

/// One loaded level.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Level {
    /// Its position in [`Manifest::loaded`](crate::run::Manifest::loaded).
    pub position: u32,
    /// The handles that hecs gave out while it was built, in order.
    pub built_with: Vec<u64>,
}

impl Arrangement {
    /// The live handles, in query order.
    pub fn live(&self) -> impl Iterator<Item = u64> + Clone {
        self.archetypes
            .iter()
            .flat_map(|archetype| &archetype.handles)
            .copied()
    }

    /// Checks the ids as those of an index are checked, and that there is one [`Level`] for each of the manifest's
    /// `loaded` levels.
    pub(crate) fn check(&self, loaded: usize, limits: &Limits) -> Result<(), FormatError> {
        // Live and free ids together must be the numbers from 0 up, each once.
        let handles = self.live().chain(self.free.iter().copied());
        let count = handles.clone().count();
        within("objects", count as u64, limits.objects)?;
        validate::each_id_once(handles.clone().map(|handle| handle as u32), count)?;

        let built = self.levels.iter().flat_map(|level| &level.built_with);
        let mut all = handles.chain(built.chain(&self.unnamed).copied());
        ensure(
            all.all(|handle| handle >> 32 != 0),
            "an entity has generation 0",
        )?;

        // Each loaded level must be listed once, which is the same rule as that for ids.
        let positions = self.levels.iter().map(|level| level.position);
        let is_sound = self.levels.len() == loaded
            && validate::each_id_once(positions, loaded).is_ok()
            && self.last_tombstone >= 1 << 31;
        ensure(is_sound, "the arrangement of its world is malformed")
    }
}
