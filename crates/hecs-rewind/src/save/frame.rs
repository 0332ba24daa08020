//! Encodes one frame of a replay, a history or a recording. It is a save with no providers.

use hecs_rewind_delta::Threads;

use super::Save;
use crate::column::Column;
use crate::snapshot::{Flat, Present, Snapshot};
use crate::{Context, Error, Limits, Registry};

/// One frame, as a save needs it.
pub(crate) struct FrameState<'a> {
    pub snapshot: &'a Snapshot,
    pub present: &'a Present,
    pub epoch: u64,
}

/// What a frame's conversions give. They need the context, and so the game's thread.
pub(crate) struct Converted {
    components: Vec<Option<Box<dyn Column>>>,
    resources: Vec<Option<Box<dyn Column>>>,
}

impl Converted {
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
                .is_some_and(|it| it.converts())
        };
        let objects = Flat::sharing(registry, frame.snapshot, frame.present, |at| {
            converts(at) || at == crate::registry::IDENTITY
        });
        let mut save = Save {
            objects,
            ..Save::empty(registry, true, None)
        };
        save.convert(context)?;
        save.add_resources(&frame.snapshot.resources, frame.present, context)?;
        Ok(Self {
            components: save.converted,
            resources: save.resources,
        })
    }
}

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
    encode_frame_with(registry, frame, converted, limits)
}

/// `converted` may be nothing only if the registry has no conversions.
pub(crate) fn encode_frame_with(
    registry: &Registry,
    frame: &FrameState<'_>,
    converted: Option<Converted>,
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let mut save = Save::of_objects(registry, frame.snapshot, frame.present);
    save.set_kind(None);
    match converted {
        Some(Converted {
            components,
            resources,
        }) => (save.converted, save.resources) = (components, resources),
        None => {
            save.convert(&Context::new())?;
            save.add_resources(&frame.snapshot.resources, frame.present, &Context::new())?;
        }
    }
    // In the game's pool, a long job would keep a frame's short ones waiting.
    save.encode(limits, Threads::ONE, &|_| ())
}
