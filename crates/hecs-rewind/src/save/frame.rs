//! Encodes one frame of a replay, a history or a recording. It is a save with no providers.

use hecs_rewind_delta::Threads;
use hecs_rewind_format::run;

use super::{Save, Section};
use crate::column::Column;
use crate::identity::Root;
use crate::registry::ROOT;
use crate::snapshot::{FlatSnapshot, PresentValues, Snapshot};
use crate::{Context, Error, Limits, Registry};

/// One frame, as a save needs it.
pub(crate) struct FrameState<'a> {
    pub snapshot: &'a Snapshot,
    pub present: &'a PresentValues,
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
        let objects = FlatSnapshot::sharing(registry, frame.snapshot, frame.present, |at| {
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
    encode_alone(&save_of(registry, frame, converted)?, limits)
}

/// Encodes a frame of a recording, with its run if it has one.
pub(crate) fn encode_recorded_frame(
    registry: &Registry,
    frame: &FrameState<'_>,
    converted: Option<Converted>,
) -> Result<Vec<u8>, Error> {
    let mut save = save_of(registry, frame, converted)?;
    let root = save.objects.columns[ROOT].iter::<Root>().next();
    let run = root.and_then(|(_, root)| root.observer.as_ref()?.saved_run());
    if let Some(run) = run {
        save.add_campaign_section(run::BEFORE_FRAME.to_owned(), Section::Shared(run));
    }
    encode_alone(&save, &Limits::default())
}

/// `converted` may be nothing only if the registry has no conversions.
fn save_of(
    registry: &Registry,
    frame: &FrameState<'_>,
    converted: Option<Converted>,
) -> Result<Save, Error> {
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
    Ok(save)
}

/// It uses no other thread: in the game's pool, a long job would keep a frame's short ones waiting.
fn encode_alone(save: &Save, limits: &Limits) -> Result<Vec<u8>, Error> {
    save.encode(limits, Threads::ONE, &|_| ())
}
