use std::sync::Arc;

use hecs::World;
use hecs_rewind_format::Path;

use super::{Resident, Root};
use crate::column::Column;

/// What a campaign can change while a level is loaded. It lives on the root, so that it rewinds.
#[derive(Clone)]
pub(crate) struct Party {
    /// The level that gets new objects.
    pub active: Resident,
    /// The roster. A member is alive if the world has a traveller of its path.
    pub seats: Vec<Seat>,
}

#[derive(Clone)]
pub(crate) struct Seat {
    pub path: Path,
    /// What its record will be if it dies. One that was dead on arrival has its record in the campaign.
    pub keepsake: Option<Keepsake>,
}

/// One entity's saved components: the position of each in the registry, and a row.
pub(crate) type Keepsake = Arc<[(usize, Box<dyn Column>)]>;

impl Party {
    /// The world has one while a campaign has a level loaded in it.
    pub fn of(world: &World) -> Option<Arc<Self>> {
        Root::of(world)?.party.clone()
    }

    pub fn change(world: &mut World, change: impl FnOnce(&mut Self)) {
        if let Some(party) = world
            .query_mut::<&mut Root>()
            .into_iter()
            .find_map(|root| root.party.as_mut())
        {
            change(Arc::make_mut(party));
        }
    }
}
