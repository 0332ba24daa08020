//! Remembers the values that a prefab or a level gave an object, before the player changed any.

/// The saved components that an object was built with. A save compares the object with this, so that a load can tell
/// what the player has changed from what a patch has.
///
/// An object in its own level is compared with the level's baseline instead.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct AsBuilt {
    pub builder: Builder,
    /// Each component's position in the registry, ascending, and the hash of its saved form. There is no hash if the
    /// value is no longer known or cannot be hashed, and then any value counts as changed.
    pub components: Vec<(u32, Option<u64>)>,
}

/// What built an object, and so whose patches it follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builder {
    Prefab,
    Level,
}

impl AsBuilt {
    /// The memory that it takes, with its list.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.components)
    }
}
