//! Encodes one frame of a replay, a history or a recording, as a save with no providers.
//!
//! It reads snapshots and no world. It runs the game's conversions and serde code.

use hecs_rewind_delta::Threads;
use hecs_rewind_format::run;
use std::sync::Arc;

use super::header::Content;
use super::{Save, Section};
use crate::column::AnyColumn;
use crate::registry::IDENTITY;
use crate::snapshot::{FlatSnapshot, PresentValues, Snapshot};
use crate::{Context, Error, Limits, Registry};

/// One frame, as a save needs it. A timeline or a recording's encoder lends these.
pub(crate) struct FrameState<'a> {
    pub snapshot: &'a Snapshot,
    /// What is saved and does not rewind.
    pub present: &'a PresentValues,
    /// It changes where the world was cleared or loaded. Within one epoch, one handle is one entity.
    pub epoch: u64,
}

/// The results of a frame's conversions. They need the context, so a recording makes them on the game's thread and
/// sends them to its encoder. The fields are those of a [`Save`].
pub(crate) struct Converted {
    components: Vec<Option<Box<dyn AnyColumn>>>,
    resources: Vec<Option<Box<dyn AnyColumn>>>,
}

impl Converted {
    /// Runs the conversions of one frame.
    pub fn of(
        registry: &Registry,
        frame: &FrameState<'_>,
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        let converts = |at: usize| {
            registry.components()[at]
                .storage
                .codec
                .as_ref()
                .is_some_and(|codec| codec.converts())
        };
        // The identities are there so that an error can give its object's path.
        let objects = FlatSnapshot::sharing(registry, frame.snapshot, frame.present, |at| {
            converts(at) || at == IDENTITY
        });
        let mut save = Save {
            objects,
            ..Save::empty(registry, Content::world(None))
        };
        save.convert_components(context)?;
        save.add_resources(&frame.snapshot.resources, frame.present, context)?;
        Ok(Self {
            components: save.converted,
            resources: save.resources,
        })
    }
}

/// Encodes a frame of a replay or a history.
pub(crate) fn encode_frame(
    registry: &Registry,
    frame: &FrameState<'_>,
    context: &Context<'_>,
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let converted = registry
        .converts_any()
        .then(|| Converted::of(registry, frame, context))
        .transpose()?;
    encode_on_this_thread(&save_of(registry, frame, converted)?, limits)
}

/// Encodes a frame of a recording. If the world belongs to a campaign, a save of its run goes with it.
pub(crate) fn encode_recorded_frame(
    registry: &Registry,
    frame: &FrameState<'_>,
    converted: Option<Converted>,
    run: Option<Arc<[u8]>>,
) -> Result<Vec<u8>, Error> {
    let mut save = save_of(registry, frame, converted)?;
    if let Some(run) = run {
        save.add_campaign_section(run::BEFORE_FRAME.to_owned(), Section::Shared(run));
    }
    encode_on_this_thread(&save, &Limits::default())
}

/// Makes the save of a frame. `converted` may be nothing only if the registry has no conversions.
fn save_of(
    registry: &Registry,
    frame: &FrameState<'_>,
    converted: Option<Converted>,
) -> Result<Save, Error> {
    let mut save = Save::of_objects(registry, frame.snapshot, frame.present);
    // It will lie within another file, whose header says what kind that is.
    save.set_kind(None);
    match converted {
        Some(Converted {
            components,
            resources,
        }) => {
            save.converted = components;
            save.resources = resources;
        }
        None => {
            // With nothing to convert, these only size the lists and copy the resources.
            save.convert_components(&Context::new())?;
            save.add_resources(&frame.snapshot.resources, frame.present, &Context::new())?;
        }
    }
    Ok(save)
}

/// Encodes on this thread alone. In the game's pool, a long job would keep a frame's short ones waiting.
fn encode_on_this_thread(save: &Save, limits: &Limits) -> Result<Vec<u8>, Error> {
    save.encode(limits, Threads::ONE, &|_| ())
}
